import { urlWith } from "../api/client";
import type { Attempt, Job, Rank } from "../api/types";
import { grouped } from "../collections";
import { count, percent, whole } from "../format";
import { Card } from "../ui/Card";
import { Segments, Select } from "../ui/controls";
import { StateBadge, toneOf } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";
import { useQuery } from "../ui/useQuery";
import { FailureReport } from "./FailureReport";
import { RankFilter, rankId } from "./RankFilter";
import { CLEARLY_LAGGING, LAGGING, RankGrid } from "./RankGrid";

const ROWS = 8;

export function RanksCard({ job }: { job: Job }) {
  const query = useQuery();
  // Unless the user picks an earlier attempt, the page moves on with each restart.
  const latest = job.attempts.at(-1) as Attempt;
  const attempt = job.attempts[query.number("attempt") ?? -1] ?? latest;
  const { ranks, failure, number } = attempt;
  const isMeasured = ranks.some(({ lag }) => lag !== null);
  const byLag = isMeasured && query.text("colour") === "lag";
  const rows = worthALook(ranks, query.text("rank"));

  return (
    <Card
      title="Ranks"
      actions={
        <>
          {isMeasured && (
            <Segments
              label="Colour by"
              parameter="colour"
              options={[
                [undefined, "State"],
                ["lag", "Lag"],
              ]}
            />
          )}
          {ranks.length > ROWS && <RankFilter job={job} />}
          {job.attempts.length > 1 && (
            <Select
              label="Attempt"
              options={job.attempts.map((one) => [
                one === latest ? "" : String(one.number),
                `attempt ${one.number}`,
              ])}
              value={attempt === latest ? "" : number}
              onChoose={(chosen) => query.go({ attempt: chosen })}
            />
          )}
        </>
      }
    >
      <div class="card-body">
        {failure && !(attempt === latest && job.state === "failed") && (
          <FailureReport jobId={job.id} attempt={number} failure={failure} />
        )}
        <RankGrid job={job} ranks={ranks} byLag={byLag} />
        {byLag ? <LagKey /> : <StateKey ranks={ranks} />}
      </div>
      {rows.length > 0 && (
        <Table
          label="Ranks"
          layout="bounded"
          columns={columnsOf(job.id, number)}
          rows={rows}
          rowKey={rankId}
        />
      )}
    </Card>
  );
}

/** Of many ranks, gives the chosen one and those that stand out. */
function worthALook(ranks: Rank[], chosen: string | undefined): Rank[] {
  if (ranks.length <= ROWS) return ranks;
  const [usual] = grouped(ranks, ({ state }) => state).sort(([, a], [, b]) => b.length - a.length)[0] ?? [];
  const interest = (rank: Rank) =>
    rankId(rank) === chosen ? 4 : rank.state === "failed" ? 3 : rank.state !== usual ? 2 : (rank.lag ?? 0);
  return ranks
    .filter((rank) => interest(rank) >= LAGGING)
    .sort((a, b) => interest(b) - interest(a))
    .slice(0, ROWS);
}

function StateKey({ ranks }: { ranks: Rank[] }) {
  return (
    <ul class="legend">
      {grouped(ranks, ({ state }) => state).map(([state, those]) => (
        <li key={state} data-tone={toneOf(state)}>
          <span class="swatch" />
          {whole(those.length)} {state}
        </li>
      ))}
      {ranks.some(({ lag }) => (lag ?? 0) >= CLEARLY_LAGGING) && (
        <li data-tone="warning">
          <span class="swatch" />
          lagging
        </li>
      )}
      <li>on {count(new Set(ranks.map(({ node }) => node)).size, "node")}</li>
    </ul>
  );
}

function LagKey() {
  return (
    <p class="legend">
      <span data-tone="warning">
        <span class="swatch" />
        The stronger the colour, the more of their time the others wait for this rank.
      </span>
    </p>
  );
}

function columnsOf(jobId: string, attempt: number): Column<Rank>[] {
  return [
    { title: "Rank", cell: rankId },
    { title: "Node", cell: (rank) => rank.node },
    { title: "State", cell: (rank) => <StateBadge state={rank.state} /> },
    { title: "Lag", cell: (rank) => (rank.lag === null ? "–" : percent(rank.lag)) },
    { title: "GPUs", cell: (rank) => rank.gpus.join(", ") || "–" },
    { title: "PID", cell: (rank) => rank.pid ?? "–" },
    {
      title: "Exit code",
      cell: ({ exit_code: code }) => (code === null ? "–" : code < 0 ? `signal ${-code}` : code),
    },
    {
      title: "More",
      class: "controls",
      cell: (rank) => (
        <div class="actions">
          <a href={urlWith(`/jobs/${jobId}/logs`, { attempt, rank: rankId(rank) })}>Log</a>
          <a href={urlWith(`/jobs/${jobId}/metrics`, { rank: rankId(rank) })}>Metrics</a>
        </div>
      ),
    },
  ];
}
