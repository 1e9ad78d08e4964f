import stripAnsi from "strip-ansi";
import { urlWith } from "../api/client";
import type { Failure } from "../api/types";
import { ScrollArea } from "../ui/ScrollArea";
import { Timestamp } from "../ui/time";

export function FailureReport({
  jobId,
  attempt,
  failure,
}: {
  jobId: string;
  attempt: number;
  failure: Failure;
}) {
  const { role, rank, node, message, traceback, output, at } = failure;
  const id = rank === undefined ? undefined : `${role}/${rank}`;
  const culprit = id ? `Rank ${id} on ${node}` : node && `Node ${node}`;
  const evidence = traceback || output;
  return (
    <div class="failure">
      <div>
        <p class="failure-message">{stripAnsi(message)}</p>
        <p class="muted">
          {culprit && `${culprit} · `}
          <Timestamp at={at} /> · <a href={urlWith(`/jobs/${jobId}/logs`, { attempt, rank: id })}>its log</a>
        </p>
      </div>
      {evidence && (
        <ScrollArea
          label={`Traceback of attempt ${attempt}`}
          class="traceback"
          key={evidence}
          // What matters is at its end.
          scroller={scrollToEnd}
        >
          <pre>{stripAnsi(evidence)}</pre>
        </ScrollArea>
      )}
    </div>
  );
}

function scrollToEnd(element: HTMLElement | null) {
  element?.scrollTo(0, element.scrollHeight);
}
