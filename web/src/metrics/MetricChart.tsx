import type { ComponentChildren } from "preact";
import { urlWith } from "../api/client";
import type { MetricName } from "../api/types";
import { quantity } from "../format";
import { ChartCard } from "./ChartCard";
import { type CurveRequest, loadCurve, notFiniteMarkers, restartMarkers, seriesOfOneJob } from "./curves";
import type { View } from "./view";

interface Props {
  jobId: string;
  metric: MetricName;
  view: View;
  source?: Pick<CurveRequest, "role" | "rank" | "by_rank">;
  /** For one of Rankyard's own, whose latest value is only some rank's. */
  usage?: { title: string; format(value: number): string };
  actions?: ComponentChildren;
}

export function MetricChart({
  jobId,
  metric: { name, points, latest },
  view,
  source,
  usage,
  actions,
}: Props) {
  const title = usage?.title ?? name;
  const csv = urlWith(`/api/v1/jobs/${jobId}/metrics/csv`, { name, role: source?.role, rank: source?.rank });
  return (
    <ChartCard
      title={title}
      note={usage ? undefined : quantity(latest)}
      view={view}
      version={[points, source]}
      format={usage?.format}
      fromZero={Boolean(usage)}
      load={(signal) => loadCurve(jobId, { name, axis: view.axis, range: view.range, ...source }, signal)}
      draw={(lines) => ({
        series: seriesOfOneJob(title, lines, view.smoothing),
        markers: [...restartMarkers(lines), ...notFiniteMarkers(lines)],
      })}
      actions={
        actions ?? (
          <a
            class="button small quiet"
            href={csv}
            download={`${jobId}.csv`}
            aria-label={`Download ${title} as CSV`}
          >
            CSV
          </a>
        )
      }
    />
  );
}
