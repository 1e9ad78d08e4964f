import { urlWith } from "../api/client";
import type { JobState, JobSummary } from "../api/types";
import { COLOURS } from "../chart/series";
import { capitalize } from "../format";
import { LiveView } from "../live/LiveView";
import { POLL_MS, useLive } from "../live/useLive";
import { IfInControl } from "../session/user";
import { Paging, SearchBox, Segments } from "../ui/controls";
import { Empty } from "../ui/Empty";
import { useQuery } from "../ui/useQuery";
import { useTitle } from "../ui/useTitle";
import { JobsTable } from "./JobsTable";
import { loadJobs } from "./loadJobs";

const PAGE_SIZE = 50;
const STATES: JobState[] = ["queued", "running", "succeeded", "stopped", "failed", "cancelled"];

export function JobsPage() {
  useTitle("Jobs");
  const query = useQuery();
  const state = STATES.find((known) => known === query.text("state"));
  const filter = { state: state && [state], search: query.text("search"), cursor: query.text("cursor") };
  const live = useLive([filter], (signal) => loadJobs({ ...filter, limit: PAGE_SIZE }, signal), {
    reloadAt: ({ type }) => type.startsWith("job."),
    pollMs: 2 * POLL_MS,
    keepPrevious: true,
  });
  const picked = query.text("picked")?.split(",") ?? [];
  const toggle = ({ id }: JobSummary) =>
    query.set({
      picked: (picked.includes(id)
        ? picked.filter((other) => other !== id)
        : [...picked, id].slice(-COLOURS)
      ).join(","),
    });

  return (
    <>
      <div class="title-row">
        <h1>Jobs</h1>
        <div class="actions">
          {picked.length > 0 && (
            <a class="button" href={urlWith("/compare", { jobs: picked.join(",") })}>
              Compare {picked.length}
            </a>
          )}
          <IfInControl>
            <a class="button primary" href="/submit">
              New job
            </a>
          </IfInControl>
        </div>
      </div>
      <div class="toolbar">
        <SearchBox
          label="Name, ID, owner or label"
          value={filter.search}
          onSearch={(search) => query.set({ search, cursor: undefined })}
        />
        <Segments
          label="Filter by state"
          parameter="state"
          resets={["cursor"]}
          options={[undefined, ...STATES].map((choice) => [choice, capitalize(choice ?? "all")])}
        />
      </div>
      <LiveView live={live}>
        {({ items, next_cursor }) => (
          <>
            {items.length > 0 ? (
              <JobsTable jobs={items} picked={picked} onPick={toggle} />
            ) : Object.values(filter).some(Boolean) ? (
              <Empty title="No job matches">
                <a href="/jobs">Show all jobs</a>
              </Empty>
            ) : (
              <Empty title="No jobs yet" command="rankyard run train.py">
                Submit one from a terminal, and it appears here.
              </Empty>
            )}
            <Paging next={next_cursor} />
          </>
        )}
      </LiveView>
    </>
  );
}
