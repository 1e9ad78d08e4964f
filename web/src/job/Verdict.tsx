import type { Job } from "../api/types";
import { count } from "../format";
import { STATE_TONES, StateBadge } from "../ui/StateBadge";
import { FailureReport } from "./FailureReport";

export function Verdict({ job }: { job: Job }) {
  const failure = job.state === "failed" && job.attempts.at(-1)?.failure;
  return (
    <section class="card verdict" aria-label="Verdict" data-tone={STATE_TONES[job.state]}>
      <p class="verdict-line" aria-live="polite">
        <StateBadge state={job.state} />
        <span>{failure ? restarts(job) : job.reason || placement(job)}</span>
      </p>
      {failure && <FailureReport failure={failure} />}
    </section>
  );
}

function restarts(job: Job): string {
  return job.attempts.length > 1 ? `after ${count(job.attempts.length - 1, "restart")}` : "";
}

function placement(job: Job): string {
  const ranks = job.attempts.at(-1)?.ranks;
  if (!ranks) return "";
  const nodes = new Set(ranks.map((rank) => rank.node));
  const size = `${count(ranks.length, "rank")} on ${count(nodes.size, "node")}`;
  return [size, restarts(job)].filter(Boolean).join(", ");
}
