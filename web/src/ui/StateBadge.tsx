import "./StateBadge.css";

export type Tone = "neutral" | "active" | "good" | "warning" | "bad";

const STATES: Record<Exclude<Tone, "neutral">, string[]> = {
  active: ["running", "staged", "building", "serving", "surveying", "exchanging", "ordering"],
  good: ["succeeded", "ready", "durable", "done"],
  warning: ["queued", "pending", "disconnected", "cordoned", "draining", "deleting"],
  bad: ["failed", "lost", "damaged", "quarantined"],
};

/** Takes the state of anything: a job, a rank, a node, a checkpoint, a version or a shuffle. */
export function toneOf(state: string): Tone {
  return (Object.entries(STATES).find(([, states]) => states.includes(state))?.[0] ?? "neutral") as Tone;
}

export function StateBadge({ state }: { state: string }) {
  return (
    <span class="badge" data-tone={toneOf(state)}>
      {state}
    </span>
  );
}
