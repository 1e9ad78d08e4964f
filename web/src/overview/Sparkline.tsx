import type { MetricName } from "../api/types";
import { extentOf } from "../chart/series";
import { quantity } from "../format";
import { POLL_MS, useLive } from "../live/useLive";
import { loadCurve } from "../metrics/curves";

const [WIDTH, HEIGHT] = [160, 28];

export function Sparkline({ jobId, metric }: { jobId: string; metric: MetricName }) {
  const request = { name: metric.name, axis: "step", buckets: WIDTH / 2 } as const;
  const { data = [] } = useLive([jobId, request], (signal) => loadCurve(jobId, request, signal), {
    pollMs: 2.5 * POLL_MS,
  });
  const lines = data.filter(({ undone }) => !undone);
  const scale = (lists: number[][], size: number) => {
    const [low, high] = extentOf(lists) ?? [0, 0];
    return (value: number) => (1 + (size - 2) * ((value - low) / (high - low) || 0)).toFixed(1);
  };
  const across = scale(
    lines.map(({ x }) => x),
    WIDTH,
  );
  const down = scale(
    lines.map(({ mean }) => mean.map((value) => -value)),
    HEIGHT,
  );
  const path = lines
    .filter(({ x }) => x.length > 0)
    .map(
      ({ x, mean }) => `M${x.map((step, i) => `${across(step)} ${down(-(mean[i] as number))}`).join("L")}h0`,
    );

  return (
    <div class="sparkline">
      <svg width={WIDTH} height={HEIGHT} role="img" aria-label={`Trend of ${metric.name}`}>
        <path d={path.join("")} />
      </svg>
      <div>
        {quantity(metric.latest)}
        <span class="detail">{metric.name}</span>
      </div>
    </div>
  );
}
