import { allOf, api, bodyOf } from "../api/client";
import type { Job, Tensor } from "../api/types";
import { bytes, count, quantity, whole } from "../format";
import { LiveView } from "../live/LiveView";
import { following, useLive } from "../live/useLive";
import { Card } from "../ui/Card";
import { Bars } from "../ui/figures";
import { Hint } from "../ui/Hint";
import { type Column, Table } from "../ui/Table";
import { useQuery } from "../ui/useQuery";

const ROWS = 10;
const COLUMNS_OF_A_ROW = 12;

const SHARD_COLUMNS: Column<Tensor["shards"][number]>[] = [
  { title: "Node", cell: ({ node }) => node },
  {
    title: "Rows",
    cell: ({ start, stop }) => (stop > start ? `${whole(start)} to ${whole(stop - 1)}` : "none"),
  },
  { title: "Size", class: "number", cell: (shard) => bytes(shard.bytes) },
  { title: "Read", class: "number", cell: (shard) => bytes(shard.read_bytes) },
  { title: "Written", class: "number", cell: (shard) => bytes(shard.written_bytes) },
];

export function Tensors({ job }: { job: Job }) {
  const { id } = job;
  const query = useQuery();
  const live = useLive(
    [id],
    () => allOf((page) => api.GET("/api/v1/jobs/{id}/tensors", { params: { path: { id }, query: page } })),
    following(job),
  );
  const chosen = live.data?.find(({ name }) => name === query.text("tensor"));
  const columns: Column<Tensor>[] = [
    {
      title: "Name",
      class: "name",
      cell: ({ name }) => <a href={query.href({ tensor: name, row: undefined })}>{name}</a>,
    },
    { title: "Shape", cell: ({ shape, type }) => `${shape.map(whole).join(" × ")} ${type}` },
    { title: "Size", class: "number", cell: (tensor) => bytes(tensor.bytes) },
    { title: "Read", class: "number", cell: (tensor) => bytes(tensor.read_bytes) },
    { title: "Written", class: "number", cell: (tensor) => bytes(tensor.written_bytes) },
    {
      title: "Traffic by shard",
      cell: ({ shards }) => (
        <>
          {count(shards.length, "shard")}
          <Bars
            label="Bytes served by each shard"
            bars={shards.map((shard) => ({
              name: shard.node,
              value: shard.read_bytes + shard.written_bytes,
            }))}
          />
        </>
      ),
    },
  ];

  return (
    <>
      <Card title="Tensors">
        <LiveView live={live}>
          {(tensors) =>
            tensors.length > 0 ? (
              <Table label="Tensors" columns={columns} rows={tensors} rowKey={({ name }) => name} />
            ) : (
              <Hint command={'table = ry.DistTensor((1_000_000, 128), "float32", "words")'}>
                None. A tensor that is split over the nodes is listed while its job runs.
              </Hint>
            )
          }
        </LiveView>
      </Card>
      {chosen && (
        <>
          <Rows id={id} tensor={chosen} />
          <Card title={`Shards of ${chosen.name}`}>
            <Table
              label="Shards"
              layout="bounded"
              columns={SHARD_COLUMNS}
              rows={chosen.shards}
              rowKey={({ node }) => node}
            />
          </Card>
        </>
      )}
    </>
  );
}

function Rows({ id, tensor: { name, shape, bytes: size } }: { id: string; tensor: Tensor }) {
  const query = useQuery();
  const last = Math.max((shape[0] ?? 0) - 1, 0);
  const start = Math.min(Math.max(Math.floor(query.number("row") ?? 0), 0), last);
  const wanted = Math.min(Math.max(Math.floor(2 ** 20 / (size / (last + 1))), 1), ROWS); // within a MiB
  const params = { path: { id, name }, query: { start, stop: start + wanted } };
  const live = useLive([params], async () => {
    const read = await bodyOf(api.GET("/api/v1/jobs/{id}/tensors/{name}/rows", { params }));
    const rows = typeof read === "string" ? [] : read.values;
    return rows.map((row, i) => ({ number: start + i, values: [row].flat(Infinity) }));
  });
  const width = live.data?.[0]?.values.length ?? 0;
  const columns: Column<{ number: number; values: unknown[] }>[] = [
    { title: "Row", class: "muted", cell: ({ number }) => whole(number) },
    ...Array.from({ length: Math.min(width, COLUMNS_OF_A_ROW) }, (_, i) => ({
      title: String(i),
      class: "number mono",
      cell: ({ values }: { values: unknown[] }) =>
        Number.isInteger(values[i]) || typeof values[i] !== "number"
          ? String(values[i])
          : quantity(values[i]),
    })),
  ];

  return (
    <Card
      title={`Rows of ${name}`}
      note={width > COLUMNS_OF_A_ROW && `the first ${COLUMNS_OF_A_ROW} of each row's ${whole(width)} values`}
      actions={
        <>
          <label class="inline-field">
            From row
            <input
              type="number"
              min={0}
              max={last}
              value={start}
              onChange={(event) => query.set({ row: event.currentTarget.value })}
            />
          </label>
          <button type="button" onClick={live.reload}>
            Read again
          </button>
        </>
      }
    >
      <LiveView live={live}>
        {(rows) => (
          <Table
            label="Rows"
            layout="bounded"
            columns={columns}
            rows={rows}
            rowKey={({ number }) => String(number)}
          />
        )}
      </LiveView>
    </Card>
  );
}
