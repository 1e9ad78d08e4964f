import { urlWith } from "../api/client";
import type { JobSummary, MetricName, Node } from "../api/types";
import { whole } from "../format";
import { alertsOf } from "../job/alerts";
import { Card } from "../ui/Card";
import type { Tone } from "../ui/StateBadge";
import { Ago } from "../ui/time";

const FAILURES_MATTER_FOR_MS = 24 * 3600_000;
const MOST_SHOWN = 8;

interface Concern {
  tone: Tone;
  kind: string;
  name: string;
  href: string;
  text: string;
  at?: string;
}

/** By job. */
export type Losses = Record<string, MetricName | undefined>;

interface Props {
  losses: Losses;
  nodes: Node[];
  running: JobSummary[];
  failed: JobSummary[];
}

function concernsOf({ nodes, running, failed, losses }: Props): Concern[] {
  const ofJob = ({ id, name }: JobSummary) => ({ name, href: `/jobs/${id}` });
  const ofNode = ({ name }: Node) => ({ name, href: urlWith("/nodes", { search: name }) });
  return [
    ...running.flatMap((job) =>
      alertsOf(job, losses[job.id]).map(
        ({ kind, message }): Concern => ({ ...ofJob(job), tone: "warning", kind, text: message }),
      ),
    ),
    ...nodes.flatMap((node): Concern[] => {
      const { state, restriction, last_seen_at } = node;
      if (restriction?.kind === "quarantined")
        return [
          {
            ...ofNode(node),
            tone: "bad",
            kind: restriction.kind,
            text: restriction.reason,
            at: restriction.at,
          },
        ];
      // An operator who has taken a node out knows that it is away.
      if (state === "ready" || restriction) return [];
      return [
        {
          ...ofNode(node),
          tone: state === "lost" ? "bad" : "warning",
          kind: state,
          text: "the server does not hear its agent",
          at: last_seen_at,
        },
      ];
    }),
    ...failed
      .filter(
        ({ resumed_by, ended_at }) =>
          !resumed_by && Date.now() - Date.parse(ended_at ?? "") < FAILURES_MATTER_FOR_MS,
      )
      .map(
        (job): Concern => ({
          ...ofJob(job),
          tone: "bad",
          kind: "failed",
          text: job.reason,
          at: job.ended_at ?? undefined,
        }),
      ),
  ];
}

export function Attention(props: Props) {
  const concerns = concernsOf(props);
  const note =
    concerns.length === 0
      ? "Nothing at the moment."
      : concerns.length > MOST_SHOWN && `${MOST_SHOWN} of ${whole(concerns.length)}`;
  return (
    <Card title="Needs attention" note={note}>
      {concerns.length > 0 && (
        <ul class="concerns">
          {concerns.slice(0, MOST_SHOWN).map(({ tone, kind, name, href, text, at }) => (
            <li key={href + text}>
              <span class="badge" data-tone={tone}>
                {kind}
              </span>
              <a href={href}>{name}</a>
              <span class="clamped" title={text}>
                {text}
              </span>
              <span class="muted">{at && <Ago at={at} />}</span>
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}
