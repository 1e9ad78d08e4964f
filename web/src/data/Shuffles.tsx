import { api, bodyOf } from "../api/client";
import type { Job, Shuffle } from "../api/types";
import { bytes, percent, seconds, sentence, whole } from "../format";
import { LiveView } from "../live/LiveView";
import { following, useLive } from "../live/useLive";
import { Card } from "../ui/Card";
import { Paging } from "../ui/controls";
import { Bars, Meter } from "../ui/figures";
import { Hint } from "../ui/Hint";
import { StateBadge, toneOf } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";
import { useQuery } from "../ui/useQuery";

const PAGE_SIZE = 10;

const COLUMNS: Column<Shuffle>[] = [
  {
    title: "Round",
    class: "name",
    cell: ({ name, role, attempt, error }) => (
      <>
        {name}
        <span class="detail">{error ? sentence(error) : `${role}, attempt ${attempt}`}</span>
      </>
    ),
  },
  {
    title: "Phase",
    class: "state",
    cell: ({ phase, throttled }) => (
      <>
        <StateBadge state={phase} />
        {throttled && <span class="detail">in the background</span>}
      </>
    ),
  },
  { title: "Progress", cell: (round) => <Progress round={round} /> },
  { title: "Records", class: "number", cell: (round) => whole(round.received_records) },
  { title: "Read", class: "number", cell: (round) => bytes(round.read_bytes) },
  { title: "Sent", class: "number", cell: (round) => bytes(round.sent_bytes) },
  { title: "Spilled", class: "number", cell: (round) => bytes(round.spilled_bytes) },
  {
    title: "Time",
    class: "number",
    cell: ({ at, started_at }) => seconds(Math.max(Date.parse(at) - Date.parse(started_at), 0) / 1000),
  },
  {
    title: "Skew",
    cell: ({ skew, nodes, received_bytes }) =>
      received_bytes === 0 ? (
        "–"
      ) : (
        <>
          {skew.toFixed(2)}×
          <Bars
            label="Bytes received by each node"
            bars={nodes.map((one) => ({
              name: `${one.node}: ${bytes(one.received_bytes)}`,
              value: one.received_bytes,
            }))}
          />
        </>
      ),
  },
];

export function Shuffles({ job }: { job: Job }) {
  const params = { path: { id: job.id }, query: { cursor: useQuery().text("cursor"), limit: PAGE_SIZE } };
  const live = useLive(
    [params],
    () => bodyOf(api.GET("/api/v1/jobs/{id}/shuffles", { params })),
    following(job),
  );
  return (
    <Card title="Shuffles" actions={<Paging next={live.data?.next_cursor} />}>
      <LiveView live={live}>
        {({ items }) =>
          items.length > 0 ? (
            <Table
              label="Shuffles"
              columns={COLUMNS}
              rows={items}
              rowKey={({ attempt, role, name }) => `${attempt} ${role} ${name}`}
            />
          ) : (
            <Hint command={'data = ry.Dataset("corpus/*.jsonl", batch_size=32)'}>
              None. A dataset is shuffled across all nodes for each epoch.
            </Hint>
          )
        }
      </LiveView>
    </Card>
  );
}

function Progress({ round: { phase, done, total } }: { round: Shuffle }) {
  const share = phase === "done" ? 1 : done / Math.max(total, 1);
  return (
    <>
      {percent(share)}
      <Meter share={share} tone={toneOf(phase)} />
    </>
  );
}
