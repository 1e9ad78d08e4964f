import type { Job, MetricName } from "../api/types";
import { Swatch } from "../chart/Chart";
import { COLOURS } from "../chart/series";
import { distinct } from "../collections";
import { percent, quantity } from "../format";
import { commandOf, variablesOf } from "../job/Facts";
import { loadJob } from "../job/JobPage";
import { JobName } from "../jobs/JobsTable";
import { LiveView } from "../live/LiveView";
import { POLL_MS, useLive } from "../live/useLive";
import { ChartCard } from "../metrics/ChartCard";
import { loadCurve, loadNames, logged, notFiniteMarkers, seriesOf } from "../metrics/curves";
import { HOW_TO_LOG } from "../metrics/MetricsTab";
import { useNameFilter, useView, ViewControls } from "../metrics/view";
import { Empty } from "../ui/Empty";
import { StateBadge } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";
import { useQuery } from "../ui/useQuery";
import { useTitle } from "../ui/useTitle";

const METRICS_IN_THE_TABLE = 3;

interface Entrant {
  job: Job;
  colour: number;
  metrics: MetricName[];
}

async function loadEntrant(id: string, colour: number): Promise<Entrant> {
  const [job, metrics] = await Promise.all([loadJob(id), loadNames(id)]);
  return { job, colour, metrics };
}

export function ComparePage() {
  useTitle("Compare");
  const ids = distinct(useQuery().text("jobs")?.split(",") ?? []).slice(0, COLOURS);
  const live = useLive([ids], () => Promise.all(ids.map(loadEntrant)), { pollMs: 2 * POLL_MS });
  return (
    <>
      <div class="title-row">
        <h1>Compare</h1>
        <a class="button" href={`/jobs?picked=${ids.map(encodeURIComponent)}`}>
          Choose jobs
        </a>
      </div>
      {ids.length === 0 ? (
        <Empty title="Nothing to compare">Tick up to {COLOURS} jobs in the list.</Empty>
      ) : (
        <LiveView live={live}>{(entrants) => <Comparison entrants={entrants} />}</LiveView>
      )}
    </>
  );
}

function Comparison({ entrants }: { entrants: Entrant[] }) {
  const view = useView();
  const isWanted = useNameFilter();
  const names = distinct(logged(entrants.flatMap(({ metrics }) => metrics)).map(({ name }) => name));
  const metricOf = ({ metrics }: Entrant, name: string) => metrics.find((metric) => metric.name === name);
  const isAmbiguous = distinct(entrants.map(({ job }) => job.name)).length < entrants.length;
  const differs = (variable: string) => entrants.some(({ job }) => !variablesOf(job).includes(variable));
  const columns: Column<Entrant>[] = [
    {
      title: "Job",
      class: "name",
      cell: ({ job, colour }) => (
        <div class="pickable">
          <Swatch colour={colour} />
          <JobName job={job} />
        </div>
      ),
    },
    { title: "State", class: "state", cell: ({ job }) => <StateBadge state={job.state} /> },
    {
      title: "Command",
      class: "prose mono",
      cell: ({ job }) => (
        <span class="clamped">
          {[
            ...variablesOf(job).filter(differs),
            Object.values(job.spec.roles).map(commandOf).join("; "),
          ].join(" ")}
        </span>
      ),
    },
    { title: "Goodput", class: "number", cell: ({ job }) => percent(job.goodput.share) },
    ...names.slice(0, METRICS_IN_THE_TABLE).map((name) => ({
      title: `Latest ${name}`,
      class: "number",
      cell: (entrant: Entrant) => quantity(metricOf(entrant, name)?.latest ?? "–"),
    })),
  ];

  const chartOf = (name: string) => (
    <ChartCard
      key={name}
      title={name}
      view={view}
      version={entrants.map((entrant) => metricOf(entrant, name)?.points)}
      load={(signal) =>
        Promise.all(
          entrants.map(async ({ job, colour }) => ({
            look: { colour, label: isAmbiguous ? `${job.name} (${job.id})` : job.name },
            lines: (await loadCurve(job.id, { name, axis: view.axis, range: view.range }, signal)).filter(
              ({ undone }) => !undone,
            ),
          })),
        )
      }
      draw={(curves) => ({
        series: curves.flatMap(({ look, lines }) =>
          lines.map((line) => seriesOf(line, look, view.smoothing)),
        ),
        markers: notFiniteMarkers(curves.flatMap(({ lines }) => lines)),
      })}
    />
  );

  return (
    <>
      <div class="card">
        <Table label="Jobs" columns={columns} rows={entrants} rowKey={({ job }) => job.id} />
      </div>
      <div class="toolbar">
        <ViewControls />
      </div>
      {names.length === 0 && <Empty title="These jobs have logged no metrics" command={HOW_TO_LOG} />}
      <div class="charts">{names.filter(isWanted).map(chartOf)}</div>
    </>
  );
}
