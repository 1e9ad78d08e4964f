import type { JobState, Node, Rank } from "../api/types";
import "./StateBadge.css";

type State = JobState | Rank["state"] | Node["state"];

export const STATE_TONES: Record<State, "neutral" | "active" | "good" | "warning" | "bad"> = {
  queued: "warning",
  pending: "warning",
  disconnected: "warning",
  running: "active",
  succeeded: "good",
  ready: "good",
  stopped: "neutral",
  cancelled: "neutral",
  failed: "bad",
  lost: "bad",
};

export function StateBadge({ state }: { state: State }) {
  return (
    <span class="badge" data-tone={STATE_TONES[state]}>
      {state}
    </span>
  );
}
