import type { ComponentType } from "preact";
import { useState } from "preact/hooks";
import { api, bodyOf } from "../api/client";
import type { Job } from "../api/types";
import { CheckpointsTab } from "../checkpoints/CheckpointsTab";
import { DataTab } from "../data/DataTab";
import { FilesTab } from "../files/FilesTab";
import { IndexesTab } from "../indexes/IndexesTab";
import { LiveView } from "../live/LiveView";
import { POLL_MS, useLive } from "../live/useLive";
import { LogTab } from "../log/LogTab";
import { MetricsTab } from "../metrics/MetricsTab";
import { Empty } from "../ui/Empty";
import { Notice } from "../ui/Notice";
import { StateBadge } from "../ui/StateBadge";
import { useTitle } from "../ui/useTitle";
import { JobActions } from "./actions";
import { SummaryTab } from "./SummaryTab";
import "./JobPage.css";

const TABS: { name: string; path: string; View: ComponentType<{ job: Job }> }[] = [
  { name: "Summary", path: "", View: SummaryTab },
  { name: "Metrics", path: "metrics", View: MetricsTab },
  { name: "Logs", path: "logs", View: LogTab },
  { name: "Checkpoints", path: "checkpoints", View: CheckpointsTab },
  { name: "Files", path: "files", View: FilesTab },
  { name: "Indexes", path: "indexes", View: IndexesTab },
  { name: "Data", path: "data", View: DataTab },
];

export function loadJob(id: string): Promise<Job> {
  return bodyOf(api.GET("/api/v1/jobs/{id}", { params: { path: { id } } }));
}

export function JobPage({ id, tab = "" }: { id: string; tab?: string }) {
  const [hasEnded, setHasEnded] = useState(false);
  const live = useLive([id], () => loadJob(id), {
    reloadAt: (event) => event.job === id,
    pollMs: hasEnded ? undefined : POLL_MS,
  });
  if (hasEnded !== Boolean(live.data?.ended_at)) setHasEnded(!hasEnded);
  useTitle(live.data ? `${live.data.name} (${live.data.state})` : id);
  const View = TABS.find(({ path }) => path === tab)?.View ?? SummaryTab;

  if (live.error?.status === 404) {
    return (
      <Empty title="No such job" command="rankyard jobs">
        This cluster has no job with the ID <code>{id}</code>. <a href="/jobs">Show all jobs</a>
      </Empty>
    );
  }
  return (
    <LiveView live={live}>
      {(job) => (
        <>
          <div class="title-row">
            <div class="job-title">
              <h1>{job.name}</h1>
              <StateBadge state={job.state} />
              <span class="mono muted">{job.id}</span>
            </div>
            <JobActions job={job} />
          </div>
          <nav class="tabs" aria-label="Parts of the job">
            {TABS.map((one) => (
              <a
                key={one.path}
                href={`/jobs/${id}${one.path && `/${one.path}`}`}
                aria-current={one.View === View}
              >
                {one.name}
              </a>
            ))}
          </nav>
          {job.removals
            .filter(
              ({ kind }) => kind === tab || (View === SummaryTab && (kind === "events" || kind === "code")),
            )
            .map(({ kind, note }) => (
              <Notice key={kind} tone="warning">
                Retention: {note}.
              </Notice>
            ))}
          <View key={id} job={job} />
        </>
      )}
    </LiveView>
  );
}
