import type { Goodput } from "../api/types";
import { seconds } from "../format";
import { Card } from "../ui/Card";

const PARTS: [keyof Goodput, string, string][] = [
  ["useful_seconds", "Useful", "--green"],
  ["repeated_seconds", "Repeated", "--red"],
  ["stalled_seconds", "Stalled", "--amber"],
  ["saving_seconds", "Saving", "--violet"],
  ["starting_seconds", "Starting", "--blue"],
  ["queued_seconds", "Queued", "--grey"],
];

export function GoodputCard({ goodput }: { goodput: Goodput }) {
  const parts = PARTS.filter(([key]) => goodput[key] >= 0.0005);
  return (
    <Card title="Where the time went">
      <div class="card-body">
        <div class="goodput" aria-hidden="true">
          {parts.map(([key, name, colour]) => (
            <span
              key={key}
              title={name}
              style={{ flexGrow: goodput[key] * 1000, background: `var(${colour})` }}
            />
          ))}
        </div>
        <ul class="legend">
          {parts.map(([key, name, colour]) => (
            <li key={key}>
              <span class="swatch" style={{ background: `var(${colour})` }} />
              {name} {seconds(goodput[key])}
            </li>
          ))}
        </ul>
      </div>
    </Card>
  );
}
