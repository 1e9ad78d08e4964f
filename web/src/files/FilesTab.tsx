import { api, bodyOf, urlWith } from "../api/client";
import type { FileEntry, Job } from "../api/types";
import { grouped, sum } from "../collections";
import { bytes, count, shellCommand, whole } from "../format";
import { LiveView } from "../live/LiveView";
import { useLive } from "../live/useLive";
import { useControls } from "../session/user";
import { Command } from "../ui/Command";
import { Select } from "../ui/controls";
import { Empty } from "../ui/Empty";
import { type Column, Table } from "../ui/Table";
import { Timestamp } from "../ui/time";
import { useQuery } from "../ui/useQuery";

const MOST_ROWS = 300;

/** A file, or a folder with the totals of all below it. */
interface Row extends FileEntry {
  name: string;
  files: number;
}

export function FilesTab({ job }: { job: Job }) {
  const { id } = job;
  const live = useLive([id, job.attempts.length], () =>
    bodyOf(api.GET("/api/v1/jobs/{id}/folder", { params: { path: { id } } })),
  );
  if (!useControls(job.owner)) {
    return (
      <Empty title={`The files are ${job.owner}'s`}>Only a job's owner and admins can see its folder.</Empty>
    );
  }
  return (
    <LiveView live={live}>
      {({ nodes }) =>
        nodes.length > 0 ? (
          <Browser job={job} nodes={nodes} />
        ) : (
          <Empty title="No folder yet" command={`rankyard wait ${id}`}>
            The job has not run on any node.
          </Empty>
        )
      }
    </LiveView>
  );
}

function Browser({ job: { id, state }, nodes }: { job: Job; nodes: string[] }) {
  const query = useQuery();
  const node = nodes.find((name) => name === query.text("node")) ?? (nodes[0] as string);
  const folder = query.text("path");
  const params = { path: { id, node }, query: { path: folder } };
  const live = useLive([params, state], async (signal) =>
    rowsOf(await bodyOf(api.GET("/api/v1/jobs/{id}/folder/{node}", { params, signal }))),
  );
  const parts = folder?.split("/") ?? [];

  function nameCell({ name, path, type, target, error }: Row) {
    if (type === "folder") return <a href={query.href({ path })}>{name}/</a>;
    if (type !== "file" || error)
      return (
        <>
          {name}
          <span class="detail">{error ?? (target && `a link to ${target}`)}</span>
        </>
      );
    return (
      <a href={urlWith(`/api/v1/jobs/${id}/folder/${node}/content`, { path })} download={name}>
        {name}
      </a>
    );
  }

  const columns: Column<Row>[] = [
    { title: "Name", class: "name prose", cell: nameCell },
    { title: "Size", class: "number", cell: (row) => bytes(row.bytes) },
    { title: "Holds", class: "number", cell: (row) => row.type === "folder" && count(row.files, "file") },
    { title: "Modified", class: "number", cell: (row) => <Timestamp at={row.modified_at} /> },
  ];

  return (
    <>
      <div class="toolbar">
        <Select
          label="Node"
          options={nodes.map((name) => [name, name])}
          value={node}
          onChoose={(name) => query.go({ node: name })}
        />
        <nav class="segments" aria-label="Folders">
          {["Job's folder", ...parts].map((name, depth) => {
            const path = parts.slice(0, depth).join("/");
            return (
              <a key={path} href={query.href({ path })} aria-current={depth === parts.length}>
                {name}
              </a>
            );
          })}
        </nav>
        <div class="actions">
          <button type="button" onClick={live.reload}>
            Refresh
          </button>
        </div>
      </div>
      <LiveView live={live}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title={`Nothing written on ${node}`} command={`rankyard files ${id} --all`}>
              What the job writes in its folder appears here. This also lists its code.
            </Empty>
          ) : (
            <>
              <div class="card">
                <Table
                  label="Files"
                  columns={columns}
                  rows={rows.slice(0, MOST_ROWS)}
                  rowKey={({ name }) => name}
                />
              </div>
              {rows.length > MOST_ROWS && (
                <p class="muted">
                  These are the first {MOST_ROWS} of {whole(rows.length)}. <code>rankyard files</code> lists
                  all.
                </p>
              )}
              <Command
                text={shellCommand([
                  "rankyard",
                  "cp",
                  `${id}:${folder ?? "."}`,
                  folder ? "." : id,
                  "--node",
                  node,
                ])}
              />
            </>
          )
        }
      </LiveView>
    </>
  );
}

function rowsOf({ path: folder, items }: { path: string; items: FileEntry[] }): Row[] {
  const prefix = folder === "." ? "" : `${folder}/`;
  const below = items.filter(({ path }) => path.startsWith(prefix));
  return grouped(below, ({ path }) => path.slice(prefix.length).split("/")[0] as string)
    .map(([name, entries]): Row => {
      const first = entries[0] as FileEntry;
      const path = prefix + name;
      return {
        ...first,
        name,
        path,
        type: first.path === path ? first.type : "folder",
        bytes: sum(entries, (entry) => entry.bytes),
        files: entries.filter(({ type }) => type !== "folder").length,
      };
    })
    .sort((a, b) => Number(b.type === "folder") - Number(a.type === "folder"));
}
