import type { JobSummary, Node } from "../api/types";
import { sum } from "../collections";
import { count, speed, whole } from "../format";
import { alertsOf } from "../job/alerts";
import { JobName } from "../jobs/JobsTable";
import { loadJobs } from "../jobs/loadJobs";
import { LiveView } from "../live/LiveView";
import { POLL_MS, useLive } from "../live/useLive";
import { loadNames, logged } from "../metrics/curves";
import { isTakingJobs, loadNodes } from "../nodes/nodes";
import { IfInControl } from "../session/user";
import { Card } from "../ui/Card";
import { Meter, Stat } from "../ui/figures";
import { Hint } from "../ui/Hint";
import { type Column, Table } from "../ui/Table";
import { Duration } from "../ui/time";
import { useTitle } from "../ui/useTitle";
import { Attention, type Losses } from "./Attention";
import { Sparkline } from "./Sparkline";
import "./overview.css";

const MOST_LOADED = 200;
const ROWS = 12;

const RUNNING_COLUMNS: Column<JobSummary>[] = [
  { title: "Owner", cell: (job) => job.owner },
  {
    title: "Size",
    cell: ({ activity }) =>
      activity && `${count(activity.ranks, "rank")} on ${count(activity.nodes, "node")}`,
  },
  { title: "Duration", cell: (job) => <Duration from={job.started_at} to={null} /> },
  {
    title: "Step",
    class: "number",
    cell: ({ activity }) => (typeof activity?.step === "number" ? whole(activity.step) : "–"),
  },
  {
    title: "Speed",
    class: "number",
    cell: ({ activity }) => (activity?.steps_per_second ? speed(activity.steps_per_second) : "–"),
  },
];

const QUEUE_COLUMNS: Column<JobSummary>[] = [
  { title: "Name", class: "name", cell: (job) => <JobName job={job} /> },
  { title: "Owner", cell: (job) => job.owner },
  { title: "Priority", class: "number", cell: (job) => job.priority },
  { title: "Age", cell: (job) => <Duration from={job.created_at} to={null} /> },
  { title: "Why it waits", class: "prose", cell: (job) => job.reason },
];

async function loadOverview() {
  const [nodes, running, queued, failed] = await Promise.all([
    loadNodes(),
    loadJobs({ state: ["running"], limit: MOST_LOADED }),
    loadJobs({ state: ["queued"], limit: MOST_LOADED }),
    loadJobs({ state: ["failed"], limit: ROWS }),
  ]);
  return { nodes, running, queued, failed };
}

async function loadLosses(ids: string[]): Promise<Losses> {
  return Object.fromEntries(await Promise.all(ids.map(async (id) => [id, logged(await loadNames(id))[0]])));
}

type Page = Awaited<ReturnType<typeof loadJobs>>;

const sizeOf = ({ items, next_cursor }: Page) => `${whole(items.length)}${next_cursor ? "+" : ""}`;

function Running({ jobs, losses }: { jobs: JobSummary[]; losses: Losses }) {
  const loss: Column<JobSummary> = {
    title: "Loss",
    class: "prose",
    cell: ({ id }) => (losses[id] ? <Sparkline jobId={id} metric={losses[id]} /> : "–"),
  };
  const name: Column<JobSummary> = {
    title: "Name",
    class: "name",
    cell: (job) => <JobName job={job} alert={alertsOf(job, losses[job.id])[0]?.kind} />,
  };
  return (
    <Table label="Running" columns={[name, ...RUNNING_COLUMNS, loss]} rows={jobs} rowKey={({ id }) => id} />
  );
}

export function OverviewPage() {
  useTitle("Overview");
  const live = useLive([], loadOverview, {
    reloadAt: ({ type }) => /^(job|node)\./.test(type),
    pollMs: 1.5 * POLL_MS,
  });
  const shown = live.data?.running.items.slice(0, ROWS).map(({ id }) => id) ?? [];
  const losses =
    useLive(shown, () => loadLosses(shown), { pollMs: 2.5 * POLL_MS, keepPrevious: true }).data ?? {};
  return (
    <>
      <div class="title-row">
        <h1>Overview</h1>
        <IfInControl>
          <a class="button primary" href="/submit">
            New job
          </a>
        </IfInControl>
      </div>
      <LiveView live={live}>
        {({ nodes, running, queued, failed }) => (
          <>
            <Capacity nodes={nodes} running={running} queued={queued} />
            <Attention nodes={nodes} running={running.items} failed={failed.items} losses={losses} />
            <Card title="Running" actions={<AllLink state="running" page={running} />}>
              {running.items.length > 0 ? (
                <Running jobs={running.items.slice(0, ROWS)} losses={losses} />
              ) : (
                <Hint command="rankyard run train.py">
                  Nothing is running. Start a job where you would use torchrun:
                </Hint>
              )}
            </Card>
            <Card
              title="Queue"
              note={queued.items.length === 0 && "No job is waiting."}
              actions={<AllLink state="queued" page={queued} />}
            >
              {queued.items.length > 0 && (
                <Table
                  label="Queue"
                  columns={QUEUE_COLUMNS}
                  rows={inTurn(queued.items)}
                  rowKey={({ id }) => id}
                />
              )}
            </Card>
          </>
        )}
      </LiveView>
    </>
  );
}

function inTurn(newestFirst: JobSummary[]): JobSummary[] {
  return newestFirst
    .toReversed()
    .sort((a, b) => b.priority - a.priority)
    .slice(0, ROWS);
}

function AllLink({ state, page }: { state: string; page: Page }) {
  return page.items.length > ROWS ? <a href={`/jobs?state=${state}`}>All {sizeOf(page)}</a> : null;
}

function Capacity({ nodes, running, queued }: { nodes: Node[]; running: Page; queued: Page }) {
  const ready = nodes.filter(({ state }) => state === "ready");
  const slots = sum(ready, (node) => node.slots);
  const used = slots - sum(ready, (node) => node.free_slots);
  const free = sum(nodes.filter(isTakingJobs), (node) => node.free_slots);
  return (
    <section class="card" aria-label="Capacity">
      <dl class="card-body stats">
        <Stat name="Slots used" note={<Meter share={used / slots} />}>
          {whole(used)} of {whole(slots)}
        </Stat>
        <Stat
          name="Slots free"
          note={free < slots - used && `${whole(slots - used - free)} more are kept from jobs`}
        >
          {whole(free)}
        </Stat>
        <Stat name="Jobs running">{sizeOf(running)}</Stat>
        <Stat name="Jobs queued">{sizeOf(queued)}</Stat>
        <Stat name="Nodes ready" note={nodes.length === 0 && <a href="/nodes">Add a node</a>}>
          {whole(ready.length)} of {whole(nodes.length)}
        </Stat>
      </dl>
    </section>
  );
}
