import type { IndexVersion, Job } from "../api/types";
import { Chart } from "../chart/Chart";
import { bytes, count, seconds, sentence, someOf, whole } from "../format";
import { LiveView } from "../live/LiveView";
import { following, useLive } from "../live/useLive";
import { Card } from "../ui/Card";
import { Segments } from "../ui/controls";
import { Empty } from "../ui/Empty";
import { Stat } from "../ui/figures";
import { StateBadge } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";
import { Timeline } from "../ui/Timeline";
import { useQuery } from "../ui/useQuery";
import { lanesOf, loadVersions, stalenessOf, VERSIONS_SHOWN, versionName } from "./versions";

const RECENT = 15;

const COLUMNS: Column<IndexVersion>[] = [
  { title: "Version", cell: versionName },
  {
    title: "State",
    cell: ({ state, error }) => (
      <>
        <StateBadge state={state} />
        {error && <span class="detail">{sentence(error)}</span>}
      </>
    ),
  },
  { title: "Weights of step", class: "number", cell: (version) => whole(version.built_at_step) },
  { title: "Checksum", class: "mono", cell: ({ weights }) => weights },
  {
    title: "Built by",
    cell: ({ job, attempt }) => (
      <>
        <a class="mono" href={`/jobs/${job}`}>
          {job}
        </a>
        , attempt {attempt}
      </>
    ),
  },
  {
    title: "Build time",
    class: "number",
    cell: ({ build_seconds: time }) => (time === null ? "–" : seconds(time)),
  },
  {
    title: "Used from step",
    class: "number",
    cell: ({ adopted_at_step: step }) => (step === null ? "–" : whole(step)),
  },
  { title: "Size", class: "number", cell: (version) => bytes(version.bytes) },
  {
    title: "Stored on",
    cell: ({ nodes, path, state }) =>
      state === "deleted" ? (
        "–"
      ) : (
        <span title={path}>{someOf(nodes) || (path ? "shared storage" : "–")}</span>
      ),
  },
];

export function IndexesTab({ job }: { job: Job }) {
  const live = useLive([job.id], () => loadVersions(job.id), following(job));
  const query = useQuery();
  const index = job.indexes.find(({ name }) => name === query.text("index")) ?? job.indexes[0];
  if (!index) {
    return (
      <Empty title="No indexes" command={'index = ry.Index("passages", dim, encoder)\nindex.refresh(step)'}>
        For retrieval training, one role rebuilds an index beside the trainers, who switch to each new
        version.
      </Empty>
    );
  }
  const { name, version, waits, waited_seconds } = index;
  const step = job.attempts.at(-1)?.step ?? null;

  return (
    <>
      {job.indexes.length > 1 && (
        <Segments label="Index" parameter="index" options={job.indexes.map((one) => [one.name, one.name])} />
      )}
      <Card title={name}>
        <dl class="card-body stats">
          <Stat name={job.ended_at ? "Last version used" : "Version in use"}>
            {version ? versionName(version) : "–"}
          </Stat>
          <Stat name="Staleness">
            {version && step !== null
              ? count(
                  Math.max(step, version.adopted_at_step ?? 0, version.built_at_step) - version.built_at_step,
                  "step",
                )
              : "–"}
          </Stat>
          <Stat name="Vectors" note={version && `${version.dim} × ${version.type}, ${version.metric}`}>
            {version ? whole(version.vectors) : "–"}
          </Stat>
          <Stat name="Trainers waited" note={`for ${count(waits, "version")}`}>
            {seconds(waited_seconds)}
          </Stat>
        </dl>
      </Card>
      <LiveView live={live}>
        {({ items, next_cursor }) => {
          // The job has the version that goes with its step, which the list may have yet to hear of.
          const versions = items
            .filter((one) => one.index === name)
            .map((one) => (one.id && one.id === version?.id ? version : one));
          const drawn = query.text("versions") ? versions : versions.slice(0, RECENT);
          return (
            <>
              <Card
                title="Trainers and builders"
                note="amber is the trainers' waiting"
                actions={
                  versions.length > RECENT && (
                    <Segments
                      label="Versions drawn"
                      parameter="versions"
                      options={[
                        [undefined, `Latest ${RECENT}`],
                        ["all", "All"],
                      ]}
                    />
                  )
                }
              >
                <Timeline lanes={lanesOf(job, drawn)} />
              </Card>
              <Card title="Staleness" note="steps since the weights in the index">
                <Chart name="staleness" series={stalenessOf(job, drawn)} fromZero />
              </Card>
              <Card title="Versions" note={next_cursor && `among the job's latest ${VERSIONS_SHOWN}`}>
                <Table
                  label="Versions"
                  layout="bounded"
                  columns={COLUMNS}
                  rows={versions}
                  rowKey={(one) => `${one.job} ${versionName(one)}`}
                />
              </Card>
            </>
          );
        }}
      </LiveView>
    </>
  );
}
