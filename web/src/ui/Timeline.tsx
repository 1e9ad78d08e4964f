import type { Tone } from "./StateBadge";
import "./Timeline.css";

export interface Mark {
  from: number;
  /** A mark without an end is a moment. */
  to?: number;
  tone: Tone;
  /** Is written on it, if there is room. */
  text?: string;
  description: string;
}

export interface Lane {
  name: string;
  marks: Mark[];
}

const TICKS = [0, 0.25, 0.5, 0.75, 1];
const DAY_MS = 86_400_000;

/** Lanes over time, which is in milliseconds. */
export function Timeline({ lanes }: { lanes: Lane[] }) {
  const marks = lanes.flatMap((lane) => lane.marks);
  const start = Math.min(...marks.map(({ from }) => from));
  const length = Math.max(...marks.map(({ from, to }) => (to ?? from) - start), 1);
  const share = (ms: number) => `${(100 * ms) / length}%`;
  const clock = new Intl.DateTimeFormat(
    undefined,
    length > DAY_MS
      ? { month: "short", day: "numeric", hour: "numeric" }
      : { timeStyle: "medium", hourCycle: "h23" },
  );
  if (marks.length === 0) return null;

  return (
    <div class="timeline">
      {lanes
        .filter((lane) => lane.marks.length > 0)
        .map(({ name, marks }) => (
          <div class="lane" key={name}>
            <span class="muted">{name}</span>
            <ul aria-label={name}>
              {marks.map(({ from, to, tone, text, description }) => (
                <li
                  key={`${from} ${description}`}
                  class={to === undefined ? "moment" : "period"}
                  data-tone={tone}
                  title={`${clock.format(from)} · ${description}`}
                  style={{
                    left: share(from - start),
                    width: to === undefined ? undefined : share(to - from),
                  }}
                >
                  {text && <span aria-hidden="true">{text}</span>}
                  <span class="unseen">{description}</span>
                </li>
              ))}
            </ul>
          </div>
        ))}
      <div class="ticks muted" aria-hidden="true">
        {TICKS.map((tick) => (
          <span key={tick}>{clock.format(start + tick * length)}</span>
        ))}
      </div>
    </div>
  );
}
