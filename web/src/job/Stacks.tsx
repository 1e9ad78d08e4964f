import { api, bodyOf } from "../api/client";
import type { Job, StackGroup } from "../api/types";
import { count, someOf, spans } from "../format";
import { LiveView } from "../live/LiveView";
import { useLive } from "../live/useLive";
import { Card } from "../ui/Card";
import { ScrollArea } from "../ui/ScrollArea";
import { useQuery } from "../ui/useQuery";

export function Stacks({ job }: { job: Job }) {
  const query = useQuery();
  const attempt = job.attempts.at(-1);
  const wereKept = Object.keys(attempt?.failure?.stacks ?? {}).length > 0;
  if (attempt?.phase !== "running" && !wereKept) return null;
  if (wereKept || attempt?.stall || query.text("stacks"))
    return <ReadStacks key={attempt?.number} id={job.id} />;
  return (
    <Card
      title="Stacks"
      note="Where each rank's Python is. The ranks do not notice."
      actions={
        <button type="button" onClick={() => query.go({ stacks: "shown" })}>
          Read stacks
        </button>
      }
    />
  );
}

function ReadStacks({ id }: { id: string }) {
  const live = useLive([id], () => bodyOf(api.GET("/api/v1/jobs/{id}/stacks", { params: { path: { id } } })));
  return (
    <Card
      title="Stacks"
      note={live.data?.live === false && "as they were at the hang"}
      actions={
        live.data?.live !== false && (
          <button type="button" onClick={live.reload}>
            Read again
          </button>
        )
      }
    >
      <div class="card-body">
        <LiveView live={live}>
          {({ groups }) =>
            groups.map((group, i) => (
              <Group key={`${group.role}/${group.ranks[0]}`} group={group} open={i === 0} />
            ))
          }
        </LiveView>
      </div>
    </Card>
  );
}

function Group({ group, open }: { group: StackGroup; open: boolean }) {
  const { role, ranks, nodes, odd, waiting, where, text } = group;
  const who = `${role}/${spans(ranks)}`;
  return (
    <details class="stack-group" open={open}>
      <summary>
        <b>{count(ranks.length, "rank")}</b> {where.replace(/^is /, "")}
        {waiting && ", waiting for others"}{" "}
        {odd && (
          <span class="badge" data-tone="warning">
            stands out
          </span>
        )}
        <span class="detail">
          {who} on {someOf(nodes)}
        </span>
      </summary>
      <ScrollArea label={`Stack of ${who}`} class="traceback">
        <pre>{text}</pre>
      </ScrollArea>
    </details>
  );
}
