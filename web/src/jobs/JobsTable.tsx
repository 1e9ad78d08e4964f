import type { JobSummary } from "../api/types";
import { StateBadge } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";
import { Duration, Timestamp } from "../ui/time";

const COLUMNS: Column<JobSummary>[] = [
  { title: "Name", class: "name", cell: (job) => <a href={`/jobs/${job.id}`}>{job.name}</a> },
  { title: "State", class: "state", cell: (job) => <StateBadge state={job.state} /> },
  { title: "ID", class: "mono", cell: (job) => job.id },
  { title: "Owner", cell: (job) => job.owner },
  { title: "Submitted", cell: (job) => <Timestamp at={job.created_at} /> },
  { title: "Duration", cell: (job) => <Duration from={job.started_at} to={job.ended_at} /> },
  { title: "Reason", class: "prose muted", cell: (job) => <Reason job={job} /> },
];

export function JobsTable({ jobs }: { jobs: JobSummary[] }) {
  return (
    <div class="card">
      <Table label="Jobs" layout="stacking" columns={COLUMNS} rows={jobs} rowKey={(job) => job.id} />
    </div>
  );
}

function Reason({ job }: { job: JobSummary }) {
  // Every success has the same reason, which would bury those that matter.
  if (!job.reason || job.state === "succeeded") return null;
  return (
    <span class="clamped" title={job.reason}>
      {job.reason}
    </span>
  );
}
