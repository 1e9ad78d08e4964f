import { useState } from "preact/hooks";
import { api, MAX_PAGE } from "../api/client";
import type { Node } from "../api/types";
import { distinct, grouped, sum } from "../collections";
import { bytes, count, percent } from "../format";
import { loadJobs } from "../jobs/loadJobs";
import { useLive } from "../live/useLive";
import { useIsAdmin } from "../session/user";
import { ActionButton } from "../ui/ActionButton";
import { Bars, Meter } from "../ui/figures";
import { StateBadge } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";
import { Ago } from "../ui/time";

const columnsOf = (nameOf: (jobId: string) => string): Column<Node>[] => [
  {
    title: "Name",
    class: "name",
    cell: ({ name, address }) => (
      <>
        {name}
        <span class="detail">{address}</span>
      </>
    ),
  },
  { title: "Health", class: "state", cell: (node) => <Health node={node} /> },
  {
    title: "Slots",
    cell: ({ slots, free_slots: free }) => (
      <>
        {slots - free} of {slots} used
        <Meter share={(slots - free) / slots} />
      </>
    ),
  },
  {
    title: "Processor",
    cell: ({ load, cpus }) =>
      load ? (
        <>
          {percent(load.cpu_share)} of {count(cpus, "core")}
          <Meter share={load.cpu_share} />
        </>
      ) : (
        "–"
      ),
  },
  { title: "Memory", cell: (node) => <Memory node={node} /> },
  { title: "GPUs", cell: (node) => <GPUs node={node} /> },
  {
    title: "Jobs",
    class: "wrapped",
    cell: ({ jobs }) =>
      jobs.length > 0
        ? jobs.map((id) => (
            <div key={id}>
              <a href={`/jobs/${id}`} title={id}>
                {nameOf(id)}
              </a>
            </div>
          ))
        : "–",
  },
  {
    title: "Version",
    cell: ({ version }) => (
      <span title={version}>{version.length > 16 ? `${version.slice(0, 15)}…` : version}</span>
    ),
  },
  { title: "Actions", class: "controls", cell: (node) => <Actions node={node} /> },
];

export function NodesTable({ nodes }: { nodes: Node[] }) {
  const ids = distinct(nodes.flatMap(({ jobs }) => jobs));
  const running = useLive(ids, () => loadJobs({ state: ["running", "queued"], limit: MAX_PAGE }), {
    keepPrevious: true,
  });
  const nameOf = (id: string) => running.data?.items.find((job) => job.id === id)?.name ?? id;
  return (
    <div class="card">
      <Table label="Nodes" columns={columnsOf(nameOf)} rows={nodes} rowKey={(node) => node.name} />
    </div>
  );
}

function Health({ node: { state, restriction, last_seen_at } }: { node: Node }) {
  return (
    <>
      {(state !== "ready" || !restriction) && <StateBadge state={state} />}{" "}
      {restriction && <StateBadge state={restriction.kind} />}
      {state !== "ready" && (
        <span class="detail">
          last heard <Ago at={last_seen_at} />
        </span>
      )}
      {restriction && (
        <span class="detail wrapped">{[restriction.by, restriction.reason].filter(Boolean).join(": ")}</span>
      )}
    </>
  );
}

function Memory({ node: { load } }: { node: Node }) {
  if (!load) return <>–</>;
  const share = load.used_memory_bytes / load.memory_bytes;
  return (
    <>
      {percent(share)} of {bytes(load.memory_bytes)}
      <Meter share={share} tone={share > 0.9 ? "warning" : "active"} />
    </>
  );
}

function GPUs({ node: { gpus, load } }: { node: Node }) {
  if (gpus.length === 0) return <>–</>;
  const loads = load?.gpus ?? [];
  return (
    <>
      {grouped(gpus, ({ name }) => name).map(([model, those]) => (
        <div key={model}>
          {those.length} × {model}
        </div>
      ))}
      {loads.length > 0 && (
        <span class="detail">
          {percent(sum(loads, ({ share }) => share) / loads.length)} busy,{" "}
          {bytes(sum(loads, (gpu) => gpu.used_memory_bytes))} used
          <Bars
            label="How busy each GPU is"
            bars={loads.map(({ index, share }) => ({
              name: `GPU ${index}: ${percent(share)}`,
              value: share,
            }))}
          />
        </span>
      )}
      {gpus.flatMap(({ index, held_by }) =>
        held_by.map(({ pid, program }) => (
          <span key={`${index} ${pid}`} class="detail wrapped">
            outside process {pid} ({program}) holds GPU {index}
          </span>
        )),
      )}
    </>
  );
}

function Actions({ node: { name, restriction } }: { node: Node }) {
  const [reason, setReason] = useState("");
  const restrict = (verb: "cordon" | "drain", label: string, effect: string) => (
    <ActionButton
      label={label}
      class="small"
      question={`${label} ${name}?`}
      destructive={verb === "drain"}
      act={() =>
        api.POST(`/api/v1/nodes/{name}/${verb}`, {
          params: { path: { name }, query: { reason: reason || undefined } },
        })
      }
    >
      <p class="muted">{effect}</p>
      <input
        aria-label="Reason"
        placeholder="Reason, for whoever lists the nodes"
        maxLength={500}
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
      />
    </ActionButton>
  );
  if (!useIsAdmin()) return null;
  return (
    <div class="actions">
      {restriction ? (
        <ActionButton
          label="Uncordon"
          class="small"
          act={() => api.POST("/api/v1/nodes/{name}/uncordon", { params: { path: { name } } })}
        />
      ) : (
        restrict("cordon", "Cordon", "No more jobs start on it. Those that it has run on.")
      )}
      {restriction?.kind !== "draining" &&
        restrict("drain", "Drain", "No more jobs start on it, and its restartable jobs save and move.")}
    </div>
  );
}
