import type { GPU, Node } from "../api/types";
import { StateBadge } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";
import { Elapsed } from "../ui/time";
import "./NodesTable.css";

const COLUMNS: Column<Node>[] = [
  { title: "Name", class: "name", cell: (node) => node.name },
  { title: "State", class: "state", cell: (node) => <StateBadge state={node.state} /> },
  { title: "Address", class: "mono", cell: (node) => node.address },
  { title: "Slots", cell: (node) => <Slots node={node} /> },
  { title: "GPUs", cell: (node) => <GPUs gpus={node.gpus} /> },
  { title: "Jobs", class: "mono", cell: (node) => <JobLinks ids={node.jobs} /> },
  { title: "Version", class: "node-version", cell: (node) => node.version },
  {
    title: "Last seen",
    cell: (node) => (
      <>
        <Elapsed since={node.last_seen_at} /> ago
      </>
    ),
  },
];

export function NodesTable({ nodes }: { nodes: Node[] }) {
  return (
    <div class="card">
      <Table label="Nodes" layout="stacking" columns={COLUMNS} rows={nodes} rowKey={(node) => node.name} />
    </div>
  );
}

function Slots({ node }: { node: Node }) {
  const used = node.slots - node.free_slots;
  return (
    <>
      {used} used, {node.free_slots} free
      <progress class="slots" aria-label="Slots used" value={used} max={node.slots} />
    </>
  );
}

function GPUs({ gpus }: { gpus: GPU[] }) {
  if (gpus.length === 0) return <>–</>;
  const models = gpus.map((gpu) => `${gpu.name} (${Math.round(gpu.memory_bytes / 2 ** 30)} GiB)`);
  return (
    <>
      {[...new Set(models)].map((model) => (
        <div key={model}>
          {models.filter((other) => other === model).length} × {model}
        </div>
      ))}
    </>
  );
}

function JobLinks({ ids }: { ids: string[] }) {
  if (ids.length === 0) return <>–</>;
  return (
    <>
      {ids.map((id) => (
        <div key={id}>
          <a href={`/jobs/${id}`}>{id}</a>
        </div>
      ))}
    </>
  );
}
