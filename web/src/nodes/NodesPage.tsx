import type { Node } from "../api/types";
import { sum } from "../collections";
import { count } from "../format";
import { LiveView } from "../live/LiveView";
import { POLL_MS, useLive } from "../live/useLive";
import { Paging, SearchBox, Segments } from "../ui/controls";
import { Empty } from "../ui/Empty";
import { useQuery } from "../ui/useQuery";
import { useTitle } from "../ui/useTitle";
import { AddNode } from "./AddNode";
import { NodesTable } from "./NodesTable";
import { isTakingJobs, loadNodes } from "./nodes";

const PAGE_SIZE = 50;

export function NodesPage() {
  useTitle("Nodes");
  const query = useQuery();
  const live = useLive([], loadNodes, {
    reloadAt: ({ type }) => /^(node|attempt)\./.test(type),
    pollMs: 2 * POLL_MS,
  });
  const search = query.text("search");
  const isWanted = (node: Node) =>
    [node.name, node.address, ...node.jobs].some((text) =>
      text.toLowerCase().includes(search?.toLowerCase() ?? ""),
    ) && !(query.text("only") && isTakingJobs(node));

  return (
    <>
      <div class="title-row">
        <h1>Nodes</h1>
        {live.data?.length ? <p class="muted">{capacity(live.data)}</p> : null}
      </div>
      <LiveView live={live}>
        {(nodes) => {
          const start = query.number("cursor") ?? 0;
          const wanted = nodes.filter(isWanted);
          if (nodes.length === 0) return null;
          return (
            <>
              <div class="toolbar">
                <SearchBox
                  label="Name, address or job"
                  value={search}
                  onSearch={(text) => query.set({ search: text, cursor: undefined })}
                />
                <Segments
                  label="Filter by health"
                  parameter="only"
                  resets={["cursor"]}
                  options={[
                    [undefined, "All"],
                    ["out", "Not taking jobs"],
                  ]}
                />
              </div>
              {wanted.length > 0 ? (
                <NodesTable nodes={wanted.slice(start, start + PAGE_SIZE)} />
              ) : (
                <Empty title="No node matches" />
              )}
              <Paging
                first="First"
                later="Next"
                next={wanted.length > start + PAGE_SIZE ? String(start + PAGE_SIZE) : undefined}
              />
            </>
          );
        }}
      </LiveView>
      {live.data && <AddNode isFirst={live.data.length === 0} />}
    </>
  );
}

function capacity(nodes: Node[]): string {
  const open = nodes.filter(isTakingJobs);
  return `${open.length} of ${count(nodes.length, "node")} taking jobs, with ${count(
    sum(open, (node) => node.free_slots),
    "free slot",
  )}`;
}
