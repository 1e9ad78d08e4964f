import { urlWith } from "../api/client";
import type { Job, MetricName } from "../api/types";
import { capitalize, count, percent, sentence, speed, whole } from "../format";
import { Stat } from "../ui/figures";
import { type Tone, toneOf } from "../ui/StateBadge";
import { Ago, Duration } from "../ui/time";
import { type Alert, alertsOf } from "./alerts";
import { FailureReport } from "./FailureReport";

interface Judgement {
  headline: string;
  tone: Tone;
  reasons: string[];
}

const HEADLINES: Record<string, string> = {
  unheard: "Not heard from",
  stalled: "Stalled",
  restarting: "Failing again and again",
  unsaved: "Running, but not saving",
  straggling: "Slowed by one rank",
  diverged: "Diverged",
};

function judge(job: Job, alerts: Alert[]): Judgement {
  const { state, reason, activity } = job;
  const { failure, phase } = job.attempts.at(-1) ?? {};
  if (state === "failed" && failure) {
    // The reason repeats the failure, and may end with why it was not restarted.
    const rest = reason.split(failure.message)[1]?.replace(/^[\s;,.]+/, "");
    return { headline: "Failed", tone: "bad", reasons: rest ? [rest] : [] };
  }
  if (state === "queued" && failure) {
    const cause = [failure.node, failure.message].filter(Boolean).join(": ");
    return {
      headline: "Queued again",
      tone: "warning",
      reasons: [`its last attempt ended: ${cause}`, reason].filter(Boolean),
    };
  }
  const reasons = state === "succeeded" || !reason ? [] : [reason];
  if (!activity) return { headline: capitalize(state), tone: toneOf(state), reasons };
  if (alerts[0]) {
    const others = reasons.filter((text) => !/^(stalled|the server does not hear)/.test(text));
    const headline = HEADLINES[alerts[0].kind] ?? "Needs attention";
    return { headline, tone: "warning", reasons: [...alerts.map(({ message }) => message), ...others] };
  }
  if (phase !== "running")
    return { headline: phase === "preparing" ? "Starting" : "Stopping", tone: "active", reasons };
  return activity.step === null || reason
    ? { headline: "Running", tone: "active", reasons }
    : { headline: "Healthy", tone: "good", reasons };
}

export function Verdict({ job, loss }: { job: Job; loss?: MetricName }) {
  const { headline, tone, reasons } = judge(job, alertsOf(job, loss));
  const attempt = job.attempts.at(-1);
  const failure = job.state === "failed" && attempt?.failure;
  return (
    <section class="card card-body verdict" aria-label="Verdict" data-tone={tone}>
      <div>
        <h2 class="toned" aria-live="polite">
          {headline}
        </h2>
        {reasons.map((reason) => (
          <p key={reason}>{sentence(reason)}</p>
        ))}
        {job.resumed_by && (
          <p>
            It goes on in <a href={`/jobs/${job.resumed_by}`}>{job.resumed_by}</a>.
          </p>
        )}
        {job.resumed_from && (
          <p class="muted">
            It resumes <a href={`/jobs/${job.resumed_from}`}>{job.resumed_from}</a>, which has the earlier
            checkpoints.{" "}
            <a href={urlWith("/compare", { jobs: `${job.resumed_from},${job.id}` })}>Show both curves</a>
          </p>
        )}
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
  const { failure, number } = attempts.slice(0, -1).findLast((attempt) => attempt.failure) ?? {};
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
        {saved ? `Step ${whole(saved.step)}` : job.resumed_from ? "None of its own" : "None"}
      </Stat>
      <Stat
        name="Restarts"
        note={
          failure && (
            <a class="clamped" href={`/jobs/${job.id}?attempt=${number}`} title={failure.message}>
              {failure.message}
            </a>
          )
        }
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
