import type { ComponentChildren } from "preact";
import { percent } from "../format";
import "./figures.css";

interface StatProps {
  name: string;
  note?: ComponentChildren;
  children: ComponentChildren;
}

/** Belongs in a list of the class "stats". */
export function Stat({ name, note, children }: StatProps) {
  return (
    <div>
      <dt>{name}</dt>
      <dd class="stat-value">{children}</dd>
      {note && <dd class="muted">{note}</dd>}
    </div>
  );
}

/** Shows again what the text beside it says. */
export function Meter({ share, tone = "active" }: { share: number; tone?: string }) {
  return (
    <span class="meter" data-tone={tone} aria-hidden="true">
      <span style={{ width: percent(Math.min(share || 0, 1)) }} />
    </span>
  );
}

/** One bar for each node, against the tallest. */
export function Bars({ label, bars }: { label: string; bars: { name: string; value: number }[] }) {
  const tallest = Math.max(...bars.map(({ value }) => value), 1);
  return (
    <span class="bars" role="img" aria-label={label}>
      {bars.map(({ name, value }) => (
        <span key={name} title={name} style={{ height: percent(value / tallest) }} />
      ))}
    </span>
  );
}
