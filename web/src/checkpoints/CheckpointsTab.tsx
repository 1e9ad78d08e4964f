import { api, bodyOf } from "../api/client";
import type { Checkpoint, Job } from "../api/types";
import { distinct } from "../collections";
import { bytes, count, seconds, sentence, shellCommand, someOf, whole } from "../format";
import { hasSeveralRoles } from "../job/RankFilter";
import { LiveView } from "../live/LiveView";
import { following, useLive } from "../live/useLive";
import { useControls } from "../session/user";
import { ActionButton } from "../ui/ActionButton";
import { CopyButton } from "../ui/Command";
import { Paging } from "../ui/controls";
import { Empty } from "../ui/Empty";
import { StateBadge } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";
import { Timestamp } from "../ui/time";
import { useQuery } from "../ui/useQuery";

const PAGE_SIZE = 50;
const HOW_TO_SAVE = `checkpoints = ry.Checkpoints({"model": model, "optimizer": optimizer}, every=500)
for step in range(checkpoints.resume() + 1, steps + 1):
    ...
    checkpoints.step(step)`;

export function CheckpointsTab({ job }: { job: Job }) {
  const params = { path: { id: job.id }, query: { cursor: useQuery().text("cursor"), limit: PAGE_SIZE } };
  // A deletion is a job of its own, so any job's events may matter.
  const live = useLive([params], () => bodyOf(api.GET("/api/v1/jobs/{id}/checkpoints", { params })), {
    ...following(job),
    reloadAt: (event) => event.job === job.id || /^(checkpoint\.|job\.(succeeded|failed))/.test(event.type),
  });

  return (
    <LiveView live={live}>
      {({ items, next_cursor }) => (
        <>
          {items.length === 0 ? (
            <Empty title="No checkpoints" command={HOW_TO_SAVE}>
              A script saves like this, or with Rankyard's callback for Hugging Face or Lightning.
            </Empty>
          ) : (
            <div class="card">
              <Table
                label="Checkpoints"
                columns={columnsOf(
                  job.owner,
                  live.reload,
                  hasSeveralRoles(job) || distinct(items.map(({ folder }) => folder)).length > 1,
                )}
                rows={items}
                rowKey={({ id }) => id}
              />
            </div>
          )}
          <Paging next={next_cursor} />
        </>
      )}
    </LiveView>
  );
}

/** Where a job saves to several folders, its step does not name a checkpoint. */
function columnsOf(owner: string, reload: () => void, isAmbiguous: boolean): Column<Checkpoint>[] {
  return [
    {
      title: "Step",
      class: "name",
      cell: ({ step, pinned }) => (
        <>
          {whole(step)}
          {pinned && <span class="detail">pinned</span>}
        </>
      ),
    },
    { title: "State", class: "state", cell: ({ state }) => <StateBadge state={state} /> },
    {
      title: "Kind",
      cell: ({ kind, ranks, role }) => (
        <>
          {kind}
          <span class="detail">
            {isAmbiguous && `${role}, `}
            {count(ranks, "rank")}
          </span>
        </>
      ),
    },
    { title: "Saved", cell: ({ at }) => <Timestamp at={at} /> },
    { title: "Size", class: "number", cell: (saved) => bytes(saved.bytes) },
    { title: "Blocked", class: "number", cell: ({ blocked_seconds }) => seconds(blocked_seconds) },
    {
      title: "Durable after",
      class: "number",
      cell: ({ to_durable_seconds: time }) => (time === null ? "–" : seconds(time)),
    },
    { title: "Copies", class: "prose", cell: (saved) => <Copies saved={saved} /> },
    {
      title: "Actions",
      class: "controls",
      cell: (saved) => <Actions saved={saved} owner={owner} reload={reload} isAmbiguous={isAmbiguous} />,
    },
  ];
}

function Copies({ saved: { nodes, path, state, error } }: { saved: Checkpoint }) {
  const medium = state === "staged" || !path ? "In the memory of" : "On the disk of";
  return (
    <>
      {nodes.length > 0
        ? `${medium} ${someOf(nodes)}`
        : path && (path.startsWith("s3:") ? "In S3" : "On a shared disk")}
      <span class="detail" title={path}>
        {path.replace(/^.{8,}((\/[^/]+){3})$/, "…$1")}
      </span>
      {error && (
        <span class="toned" data-tone="bad">
          {sentence(error)}
        </span>
      )}
    </>
  );
}

function Actions({
  saved,
  reload,
  isAmbiguous,
  owner,
}: {
  saved: Checkpoint;
  reload(): void;
  isAmbiguous: boolean;
  owner: string;
}) {
  const { id, job, step, state, pinned } = saved;
  const controls = useControls(owner);
  const params = { path: { id } };
  const reference = `${job}@${step}`;
  if (state !== "durable" && state !== "damaged") return null;
  return (
    <div class="actions">
      {state === "durable" && (
        <>
          <CopyButton
            label="Copy load"
            text={`checkpoints.load(${JSON.stringify(isAmbiguous ? saved.path : reference)})`}
          />
          <CopyButton
            label="Copy export"
            text={shellCommand([
              "rankyard",
              "checkpoints",
              "export",
              isAmbiguous ? id : reference,
              "model.safetensors",
            ])}
          />
          {controls && (
            <ActionButton
              label={pinned ? "Unpin" : "Pin"}
              class="small"
              question={pinned ? `Unpin the checkpoint of step ${whole(step)}?` : undefined}
              act={() =>
                (pinned ? api.DELETE : api.PUT)("/api/v1/checkpoints/{id}/pin", { params }).then(reload)
              }
            >
              {pinned && (
                <p class="muted">A job that keeps only its newest checkpoints may then delete it.</p>
              )}
            </ActionButton>
          )}
        </>
      )}
      {controls && !pinned && (
        <ActionButton
          label="Delete"
          class="small"
          question={`Delete the checkpoint of step ${whole(step)}?`}
          destructive
          act={() => api.DELETE("/api/v1/checkpoints/{id}", { params, body: {} }).then(reload)}
        >
          <p class="muted">All copies of its {bytes(saved.bytes)} are deleted. This cannot be undone.</p>
        </ActionButton>
      )}
    </div>
  );
}
