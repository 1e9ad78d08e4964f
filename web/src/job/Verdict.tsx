import type { Job, MetricName } from "../api/types";
import { capitalize, count, percent, sentence, speed, whole } from "../format";
import { divergenceOf } from "../metrics/curves";
import { Stat } from "../ui/figures";
import { type Tone, toneOf } from "../ui/StateBadge";
import { Ago, Duration } from "../ui/time";
import { FailureReport } from "./FailureReport";

interface Judgement {
  headline: string;
  tone: Tone;
  reasons: string[];
}

function judge(job: Job, divergence: string[]): Judgement {
  const { state, reason, activity } = job;
  const attempt = job.attempts.at(-1);
  if (state === "failed" && attempt?.failure) {
    // The reason repeats the failure, and may end with why it was not restarted.
    const rest = reason.split(attempt.failure.message)[1]?.replace(/^[\s;,.]+/, "");
    return { headline: "Failed", tone: "bad", reasons: rest ? [rest] : [] };
  }
  if (!activity) {
    return {
      headline: capitalize(state),
      tone: toneOf(state),
      reasons: state === "succeeded" || !reason ? [] : [reason],
    };
  }
  const reasons = [...new Set([reason, ...activity.alerts, ...divergence])].filter(Boolean);
  if (attempt?.stall)
    return {
      headline: "Stalled",
      tone: "warning",
      reasons: reasons.map((text) => text.replace(/^stalled: /, "")),
    };
  if (activity.alerts.length + divergence.length > 0)
    return { headline: "Running, but it needs attention", tone: "warning", reasons };
  if (attempt?.phase !== "running")
    return { headline: attempt?.phase === "preparing" ? "Starting" : "Stopping", tone: "active", reasons };
  return {
    headline: activity.step === null || reason ? "Running" : "Healthy",
    tone: activity.step === null || reason ? "active" : "good",
    reasons,
  };
}

export function Verdict({ job, loss }: { job: Job; loss?: MetricName }) {
  const { headline, tone, reasons } = judge(job, divergenceOf(loss));
  const attempt = job.attempts.at(-1);
  const failure = job.state === "failed" && attempt?.failure;
  return (
    <section class="card card-body verdict" aria-label="Verdict" data-tone={tone}>
      <div aria-live="polite">
        <h2 class="toned">{headline}</h2>
        {reasons.map((reason) => (
          <p key={reason}>{sentence(reason)}</p>
        ))}
      </div>
      {failure && <FailureReport jobId={job.id} attempt={attempt.number} failure={failure} />}
      {attempt && <Vitals job={job} />}
    </section>
  );
}

function Vitals({ job }: { job: Job }) {
  const { activity, goodput, latest_checkpoint: saved, attempts } = job;
  const ranks = attempts.at(-1)?.ranks ?? [];
  const step = attempts.findLast((attempt) => attempt.step !== null)?.step ?? null;
  const failure = attempts.slice(0, -1).findLast((attempt) => attempt.failure)?.failure;
  return (
    <dl class="stats">
      <Stat name="Step" note={step === null && "none reported"}>
        {step === null ? "–" : whole(step)}
      </Stat>
      {activity && (
        <Stat name="Speed">{activity.steps_per_second ? speed(activity.steps_per_second) : "–"}</Stat>
      )}
      <Stat name="Goodput">{percent(goodput.share)}</Stat>
      <Stat name="Last checkpoint" note={saved && <Ago at={saved.at} />}>
        {saved ? `Step ${whole(saved.step)}` : "None"}
      </Stat>
      <Stat
        name="Restarts"
        note={failure && `last: ${failure.kind.replace("_", " ")}${failure.node && ` on ${failure.node}`}`}
      >
        {attempts.length - 1}
      </Stat>
      <Stat
        name="Duration"
        note={`${count(ranks.length, "rank")} on ${count(new Set(ranks.map(({ node }) => node)).size, "node")}`}
      >
        <Duration from={job.started_at} to={job.ended_at} />
      </Stat>
    </dl>
  );
}
