import { api, bodyOf } from "../api/client";
import type { Attempt, Checkpoint, Failure, Job } from "../api/types";
import { whole } from "../format";
import { loadVersions, switchMarks } from "../indexes/versions";
import { following, useLive } from "../live/useLive";
import { Card } from "../ui/Card";
import { type Tone, toneOf } from "../ui/StateBadge";
import { type Mark, Timeline } from "../ui/Timeline";

// More would not be told apart.
const MARKS_IN_A_LANE = 300;
const NOBODYS_FAULT: Failure["kind"][] = ["preempted", "resized", "drained"];

async function loadHistory({ id, indexes }: Job) {
  const [path, limit] = [{ id }, MARKS_IN_A_LANE];
  const [saves, stalls, versions] = await Promise.all([
    bodyOf(api.GET("/api/v1/jobs/{id}/checkpoints", { params: { path, query: { limit, deleted: true } } })),
    bodyOf(api.GET("/api/v1/jobs/{id}/stalls", { params: { path, query: { limit } } })),
    indexes.length > 0 ? loadVersions(id) : undefined,
  ]);
  const isCut = [saves, stalls, versions].some((page) => page?.next_cursor);
  return { saves: saves.items, stalls: stalls.items, versions: versions?.items ?? [], isCut };
}

export function JobTimeline({ job }: { job: Job }) {
  const {
    saves = [],
    stalls = [],
    versions = [],
    isCut,
  } = useLive([job.id], () => loadHistory(job), following(job)).data ?? {};
  const end = (at: string | null) => (at ? Date.parse(at) : Date.now());
  return (
    <Card title="Timeline" note={isCut && `with the latest ${MARKS_IN_A_LANE} of each kind`}>
      <Timeline
        lanes={[
          {
            name: "Attempts",
            marks: job.attempts.map((attempt) => ({
              from: Date.parse(attempt.started_at),
              to: end(attempt.ended_at),
              tone: toneOfAttempt(job, attempt),
              text: String(attempt.number),
              description: `Attempt ${attempt.number}: ${attempt.failure?.message ?? attempt.phase}`,
            })),
          },
          { name: "Saves", marks: saves.map(saveMark) },
          { name: "Index switches", marks: switchMarks(job, versions) },
          {
            name: "Stalls",
            marks: stalls.map(({ flagged_at, ended_at, message }) => ({
              from: Date.parse(flagged_at),
              to: end(ended_at),
              tone: "warning",
              description: message,
            })),
          },
        ]}
      />
    </Card>
  );
}

function toneOfAttempt(job: Job, { failure }: Attempt): Tone {
  if (!failure) return toneOf(job.state);
  return NOBODYS_FAULT.includes(failure.kind) ? "neutral" : "bad";
}

function saveMark({ at, step, state }: Checkpoint): Mark {
  return { from: Date.parse(at), tone: toneOf(state), description: `Step ${whole(step)}: ${state}` };
}
