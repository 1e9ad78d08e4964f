import type { Job } from "../api/types";
import { COLOURS } from "../chart/series";
import { bytes, percent, quantity } from "../format";
import { RankFilter, ranksOf, useRankFilter } from "../job/RankFilter";
import { LiveView } from "../live/LiveView";
import { following, useLive } from "../live/useLive";
import { Empty } from "../ui/Empty";
import { loadNames, logged } from "./curves";
import { MetricChart } from "./MetricChart";
import { useNameFilter, useView, useZoom, ViewControls } from "./view";

const USAGE = [
  { name: "rankyard/gpu_share", title: "GPU", format: percent },
  { name: "rankyard/gpu_memory_bytes", title: "GPU memory", format: bytes },
  { name: "rankyard/cpu_cores", title: "Processor cores", format: quantity },
  { name: "rankyard/memory_bytes", title: "Memory", format: bytes },
];

export const HOW_TO_LOG = "import rankyard as ry\nry.log(step, loss=loss.item())";

export function MetricsTab({ job }: { job: Job }) {
  const live = useLive([job.id], () => loadNames(job.id), following(job));
  const view = useView();
  const usageView = { ...view, axis: "time" as const, logScale: false, ...useZoom("since", "until") };
  const source = useRankFilter();
  const isWanted = useNameFilter();
  const by_rank = ranksOf(job).length <= COLOURS;

  return (
    <>
      <div class="toolbar">
        <ViewControls withTime />
        <div class="actions">
          <RankFilter job={job} />
          <a class="button" href={`/api/v1/jobs/${job.id}/metrics/csv`} download={`${job.id}.csv`}>
            Download CSV
          </a>
        </div>
      </div>
      <LiveView live={live}>
        {(metrics) => {
          const shown = logged(metrics).filter(({ name }) => isWanted(name));
          const measured = USAGE.flatMap((usage) =>
            metrics.filter(({ name }) => name === usage.name).map((metric) => ({ usage, metric })),
          );
          if (metrics.length === 0 && job.removals.some(({ kind }) => kind === "metrics")) return null;
          return (
            <>
              {logged(metrics).length === 0 ? (
                <Empty title="No metrics yet" command={HOW_TO_LOG}>
                  What the script writes for TensorBoard is charted here, and so is what it logs like this.
                </Empty>
              ) : (
                <div class="charts">
                  {shown.length === 0 && <Empty title="No metric has that in its name" />}
                  {shown.map((metric) => (
                    <MetricChart key={metric.name} jobId={job.id} {...{ metric, view, source }} />
                  ))}
                </div>
              )}
              {measured.length > 0 && (
                <div class="toolbar">
                  <h2>What each rank uses</h2>
                  {!by_rank && source.rank === undefined && (
                    <span class="muted">The line is the mean, and the shade spans all ranks.</span>
                  )}
                </div>
              )}
              <div class="charts">
                {measured.map(({ usage, metric }) => (
                  <MetricChart
                    key={metric.name}
                    jobId={job.id}
                    {...{ metric, usage }}
                    view={usageView}
                    source={{ ...source, by_rank }}
                  />
                ))}
              </div>
            </>
          );
        }}
      </LiveView>
    </>
  );
}
