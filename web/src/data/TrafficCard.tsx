import { api, bodyOf } from "../api/client";
import type { Job, Traffic } from "../api/types";
import { grouped, sum } from "../collections";
import { bytes, whole } from "../format";
import { LiveView } from "../live/LiveView";
import { following, useLive } from "../live/useLive";
import { Card } from "../ui/Card";
import { Bars } from "../ui/figures";
import { Hint } from "../ui/Hint";
import { type Column, Table } from "../ui/Table";

const NAMES: Record<string, string> = {
  collective: "Collectives",
  call: "Remote calls",
  shuffle: "Shuffles",
  tensor: "Tensors",
  index: "Indexes",
  checkpoint: "Checkpoints",
};

export function TrafficCard({ job }: { job: Job }) {
  const params = { path: { id: job.id } };
  const live = useLive(
    [params],
    () => bodyOf(api.GET("/api/v1/jobs/{id}/traffic", { params })),
    following(job),
  );
  const attempt = job.attempts.at(-1);
  const elapsed = attempt
    ? (Date.parse(attempt.ended_at ?? "") || Date.now()) - Date.parse(attempt.started_at)
    : 0;
  const total = (nodes: Traffic[]) => sum(nodes, (node) => node.bytes);
  const columns: Column<[string, Traffic[]]>[] = [
    { title: "Kind", class: "name", cell: ([kind]) => NAMES[kind] ?? kind },
    { title: "Calls", class: "number", cell: ([, nodes]) => whole(sum(nodes, ({ calls }) => calls)) },
    { title: "Bytes", class: "number", cell: ([, nodes]) => bytes(total(nodes)) },
    {
      title: "Mean rate",
      class: "number",
      cell: ([, nodes]) => `${bytes(total(nodes) / Math.max(elapsed / 1000, 1))}/s`,
    },
    {
      title: "By node",
      cell: ([, nodes]) => (
        <Bars
          label="Bytes of each node"
          bars={nodes.map((one) => ({ name: `${one.node}: ${bytes(one.bytes)}`, value: one.bytes }))}
        />
      ),
    },
  ];

  return (
    <Card
      title="Traffic"
      note={
        attempt && `through the SDK in attempt ${attempt.number}; PyTorch's own NCCL and Gloo are not counted`
      }
    >
      <LiveView live={live}>
        {({ items }) =>
          items.length > 0 ? (
            <Table
              label="Traffic"
              columns={columns}
              rows={grouped(items, ({ kind }) => kind)}
              rowKey={([kind]) => kind}
            />
          ) : (
            <Hint command="ry.group().all_reduce(array)">None so far.</Hint>
          )
        }
      </LiveView>
    </Card>
  );
}
