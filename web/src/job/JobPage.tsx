import { useCallback } from "preact/hooks";
import { api, bodyOf } from "../api/client";
import { LiveView } from "../live/LiveView";
import { useLive } from "../live/useLive";
import { LogPanel } from "../log/LogPanel";
import { Empty } from "../ui/Empty";
import { useTitle } from "../ui/useTitle";
import { Attempts } from "./Attempts";
import { CancelButton } from "./CancelButton";
import { Facts } from "./Facts";
import { Verdict } from "./Verdict";
import "./JobPage.css";

export function JobPage({ id }: { id: string }) {
  // The router keeps this component from one job to the next, and nothing of the first may stay.
  return <LiveJob key={id} id={id} />;
}

function LiveJob({ id }: { id: string }) {
  const load = useCallback(() => bodyOf(api.GET("/api/v1/jobs/{id}", { params: { path: { id } } })), [id]);
  const live = useLive(load, { job: id });
  useTitle(live.data ? `${live.data.name} (${live.data.state})` : id);

  if (live.refusal?.status === 404) {
    return (
      <Empty title="No such job">
        <p class="muted">
          This cluster has no job with the ID <code>{id}</code>.
        </p>
        <a href="/">Show all jobs</a>
      </Empty>
    );
  }
  return (
    <LiveView live={live}>
      {(job) => (
        <>
          <div class="title-row">
            <h1>{job.name}</h1>
            {!job.ended_at && <CancelButton job={job} />}
          </div>
          <Verdict job={job} />
          <Facts job={job} />
          <Attempts job={job} />
          <LogPanel job={job} />
        </>
      )}
    </LiveView>
  );
}
