import { api, bodyOf } from "../api/client";
import type { Node } from "../api/types";
import { count } from "../format";
import { LiveView } from "../live/LiveView";
import { useLive } from "../live/useLive";
import { Empty } from "../ui/Empty";
import { useTitle } from "../ui/useTitle";
import { NodesTable } from "./NodesTable";

// Heartbeats move a node's last-seen time without an event.
const POLL_MS = 5000;

async function loadNodes(): Promise<Node[]> {
  const nodes: Node[] = [];
  let cursor: string | undefined;
  do {
    const page = await bodyOf(api.GET("/api/v1/nodes", { params: { query: { cursor, limit: 1000 } } }));
    nodes.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return nodes;
}

export function NodesPage() {
  useTitle("Nodes");
  const live = useLive(loadNodes, { pollMs: POLL_MS });

  return (
    <>
      <div class="title-row">
        <h1>Nodes</h1>
        {live.data?.length ? <p class="muted">{capacity(live.data)}</p> : null}
      </div>
      <LiveView live={live}>
        {(nodes) => (nodes.length > 0 ? <NodesTable nodes={nodes} /> : <NoNodes />)}
      </LiveView>
    </>
  );
}

function capacity(nodes: Node[]): string {
  const ready = nodes.filter((node) => node.state === "ready");
  const freeSlots = ready.reduce((sum, node) => sum + node.free_slots, 0);
  return `${ready.length} of ${count(nodes.length, "node")} ready, with ${count(freeSlots, "free slot")}`;
}

function NoNodes() {
  return (
    <Empty title="No nodes yet">
      <p class="muted">Create a token for agents:</p>
      <pre>rankyard tokens create NAME --agent</pre>
      <p class="muted">Then start an agent with it on each machine:</p>
      <pre>rankyard agent --server {location.origin} --token TOKEN</pre>
    </Empty>
  );
}
