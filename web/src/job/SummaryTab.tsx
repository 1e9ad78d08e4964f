import type { Job } from "../api/types";
import { following, useLive } from "../live/useLive";
import { loadNames, logged } from "../metrics/curves";
import { MetricChart } from "../metrics/MetricChart";
import { Facts } from "./Facts";
import { GoodputCard } from "./GoodputCard";
import { JobTimeline } from "./JobTimeline";
import { RanksCard } from "./RanksCard";
import { Stacks } from "./Stacks";
import { Verdict } from "./Verdict";

export function SummaryTab({ job }: { job: Job }) {
  const [metric] = logged(useLive([job.id], () => loadNames(job.id), following(job)).data ?? []);
  return (
    <>
      <Verdict job={job} loss={metric} />
      {job.attempts.length > 0 && (
        <>
          <div class="columns">
            {metric && (
              <MetricChart
                jobId={job.id}
                metric={metric}
                view={{ axis: "step", smoothing: 0, logScale: false }}
                actions={
                  <a class="button small quiet" href={`/jobs/${job.id}/metrics`}>
                    All metrics
                  </a>
                }
              />
            )}
            <div class="stack">
              <JobTimeline job={job} />
              <GoodputCard goodput={job.goodput} />
            </div>
          </div>
          <RanksCard job={job} />
          <Stacks job={job} />
        </>
      )}
      <Facts job={job} />
    </>
  );
}
