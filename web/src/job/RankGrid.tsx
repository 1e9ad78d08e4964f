import type { Job, Rank } from "../api/types";
import { grouped } from "../collections";
import { percent } from "../format";
import { toneOf } from "../ui/StateBadge";
import { useQuery } from "../ui/useQuery";
import { hasSeveralRoles, rankId } from "./RankFilter";
import "./RankGrid.css";

/** Below this, a lag is within the noise of its sampling. */
export const LAGGING = 0.2;
export const CLEARLY_LAGGING = 0.4;
const MOST_WITH_NUMBERS = 128;
const FULL_COLOUR_AT_LAG = 0.6;

/** The keyboard skips its cells, which may be thousands, and picks a rank from the list above. */
export function RankGrid({ job, ranks, byLag }: { job: Job; ranks: Rank[]; byLag: boolean }) {
  const query = useQuery();
  const isDense = ranks.length > MOST_WITH_NUMBERS;
  const place = (rank: Rank) => (hasSeveralRoles(job) ? `${rank.node} · ${rank.role}` : rank.node);

  function cell(rank: Rank) {
    const { state, lag } = rank;
    const id = rankId(rank);
    const isAlarming = state === "failed" || state === "lost";
    return (
      <a
        key={id}
        href={query.href({ rank: id })}
        tabIndex={-1}
        title={`Rank ${id}: ${state}${lag ? `, lag ${percent(lag)}` : ""}`}
        aria-current={id === query.text("rank")}
        data-tone={
          (byLag ? lag !== null : state === "running" && (lag ?? 0) >= CLEARLY_LAGGING)
            ? "warning"
            : toneOf(state)
        }
        data-alarming={isAlarming}
        style={
          byLag && lag !== null
            ? { "--strength": percent(0.1 + 0.9 * Math.min(lag / FULL_COLOUR_AT_LAG, 1)) }
            : undefined
        }
      >
        {isDense ? isAlarming && <span aria-hidden="true">×</span> : rank.rank}
      </a>
    );
  }

  return (
    <ul class="rank-grid" data-dense={isDense} aria-label="Ranks by node">
      {grouped(ranks, place).map(([name, own]) => (
        <li key={name}>
          <span class="muted" title={name}>
            {name}
          </span>
          <div>{own.map(cell)}</div>
        </li>
      ))}
    </ul>
  );
}
