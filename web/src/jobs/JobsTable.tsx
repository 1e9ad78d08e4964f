import type { JobSummary } from "../api/types";
import { speed, whole } from "../format";
import { EndOrRepeatButton } from "../job/actions";
import { labelsOf } from "../job/Facts";
import { StateBadge } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";
import { Duration, Timestamp } from "../ui/time";

interface Props {
  jobs: JobSummary[];
  /** The ids of those to compare. */
  picked: string[];
  onPick(job: JobSummary): void;
}

export function JobsTable({ jobs, picked, onPick }: Props) {
  const columns: Column<JobSummary>[] = [
    {
      title: "Name",
      class: "name",
      cell: (job) => (
        <div class="pickable">
          <input
            type="checkbox"
            aria-label={`Compare ${job.name}`}
            checked={picked.includes(job.id)}
            onChange={() => onPick(job)}
          />
          <JobName job={job} />
        </div>
      ),
    },
    { title: "State", class: "state", cell: (job) => <StateBadge state={job.state} /> },
    { title: "Owner", cell: (job) => job.owner },
    { title: "Submitted", cell: (job) => <Timestamp at={job.created_at} /> },
    { title: "Duration", cell: (job) => <Duration from={job.started_at} to={job.ended_at} /> },
    { title: "Status", class: "prose", cell: (job) => <Status job={job} /> },
    {
      title: "Actions",
      class: "controls",
      cell: (job) => (
        <div class="actions">
          <EndOrRepeatButton job={job} class="small" />
        </div>
      ),
    },
  ];
  return (
    <div class="card">
      <Table label="Jobs" columns={columns} rows={jobs} rowKey={(job) => job.id} />
    </div>
  );
}

export function JobName({ job, alert }: { job: JobSummary; alert?: string }) {
  return (
    <div>
      <a href={`/jobs/${job.id}`}>{job.name}</a>{" "}
      {alert && (
        <span class="badge" data-tone="warning">
          {alert}
        </span>
      )}
      <span class="detail">{[job.id, ...labelsOf(job)].join(" · ")}</span>
    </div>
  );
}

function Status({ job: { state, reason, activity } }: { job: JobSummary }) {
  const { step = null, steps_per_second: pace, alerts = [] } = activity ?? {};
  const progress = step !== null && `step ${whole(step)}${pace ? ` · ${speed(pace)}` : ""}`;
  // Every success has the same reason, which would bury those that matter.
  const text = alerts[0]?.message || (state !== "succeeded" && reason) || progress;
  if (!text) return null;
  return (
    <span class="clamped toned" data-tone={alerts.length > 0 ? "warning" : "neutral"} title={text}>
      {text}
    </span>
  );
}
