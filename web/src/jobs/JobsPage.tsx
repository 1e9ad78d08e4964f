import { useCallback } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { api, bodyOf } from "../api/client";
import type { JobState } from "../api/types";
import { capitalize } from "../format";
import { LiveView } from "../live/LiveView";
import { useLive } from "../live/useLive";
import { Empty } from "../ui/Empty";
import { useTitle } from "../ui/useTitle";
import { JobsTable } from "./JobsTable";

const PAGE_SIZE = 50;
const STATES: JobState[] = ["queued", "running", "succeeded", "stopped", "failed", "cancelled"];

interface View {
  state?: JobState;
  cursor?: string;
}

function urlOf({ state, cursor }: View): string {
  const query = new URLSearchParams({ ...(state && { state }), ...(cursor && { cursor }) });
  return query.size > 0 ? `/?${query}` : "/";
}

export function JobsPage() {
  useTitle("Jobs");
  const { query } = useLocation();
  const state = STATES.find((known) => known === query.state);
  const cursor = query.cursor || undefined;

  return (
    <>
      <div class="title-row">
        <h1>Jobs</h1>
        <nav class="segments" aria-label="Filter by state">
          {[undefined, ...STATES].map((choice) => (
            <a key={choice} href={urlOf({ state: choice })} aria-current={choice === state}>
              {capitalize(choice ?? "all")}
            </a>
          ))}
        </nav>
      </div>
      <JobList key={urlOf({ state, cursor })} state={state} cursor={cursor} />
    </>
  );
}

function JobList({ state, cursor }: View) {
  const load = useCallback(
    () =>
      bodyOf(
        api.GET("/api/v1/jobs", { params: { query: { state: state && [state], cursor, limit: PAGE_SIZE } } }),
      ),
    [state, cursor],
  );

  return (
    <LiveView live={useLive(load)}>
      {({ items, next_cursor }) => (
        <>
          {items.length > 0 ? <JobsTable jobs={items} /> : <NoJobs state={state} cursor={cursor} />}
          {(cursor || next_cursor) && (
            <nav class="actions" aria-label="Paging">
              {cursor && (
                <a class="button" href={urlOf({ state })}>
                  Newest jobs
                </a>
              )}
              {next_cursor && (
                <a class="button" href={urlOf({ state, cursor: next_cursor })}>
                  Older jobs
                </a>
              )}
            </nav>
          )}
        </>
      )}
    </LiveView>
  );
}

function NoJobs({ state, cursor }: View) {
  if (state || cursor) {
    return (
      <Empty title={cursor ? "No older jobs" : `No ${state} jobs`}>
        <a href="/">Show all jobs</a>
      </Empty>
    );
  }
  return (
    <Empty title="No jobs yet">
      <p class="muted">Submit one from a terminal, and it appears here.</p>
      <pre>rankyard run train.py</pre>
    </Empty>
  );
}
