import { useState } from "preact/hooks";
import type { Job } from "../api/types";
import { Duration } from "../ui/time";
import { FailureReport } from "./FailureReport";
import { Ranks } from "./Ranks";

export function Attempts({ job }: { job: Job }) {
  // Unless the user picks an earlier attempt, the page moves on with each restart.
  const [earlier, setEarlier] = useState<number>();
  const latest = job.attempts.at(-1);
  if (!latest) return null;
  const attempt = job.attempts.find(({ number }) => number === earlier) ?? latest;
  const isTheVerdict = attempt === latest && job.state === "failed";

  return (
    <section class="card" aria-label="Attempts">
      <div class="card-header">
        <h2>Attempt {attempt.number}</h2>
        <span class="muted">
          {attempt.phase} · <Duration from={attempt.started_at} to={attempt.ended_at} />
        </span>
        {job.attempts.length > 1 && (
          <div class="segments">
            <span>Attempts</span>
            {job.attempts.map(({ number }) => (
              <button
                key={number}
                type="button"
                aria-label={`Attempt ${number}`}
                aria-current={number === attempt.number}
                onClick={() => setEarlier(number === latest.number ? undefined : number)}
              >
                {number}
              </button>
            ))}
          </div>
        )}
      </div>
      {attempt.failure && !isTheVerdict && (
        <div class="card-row">
          <FailureReport failure={attempt.failure} />
        </div>
      )}
      <Ranks key={attempt.number} ranks={attempt.ranks} />
    </section>
  );
}
