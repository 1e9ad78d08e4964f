import stripAnsi from "strip-ansi";
import type { Failure } from "../api/types";
import { ScrollArea } from "../ui/ScrollArea";
import { Timestamp } from "../ui/time";

export function FailureReport({ failure }: { failure: Failure }) {
  const { role, rank, node, message, traceback, at } = failure;
  return (
    <div class="failure">
      <div>
        <p class="failure-message">{stripAnsi(message)}</p>
        <p class="muted">
          {rank === undefined ? `Node ${node}` : `Rank ${role}/${rank} on ${node}`} · <Timestamp at={at} />
        </p>
      </div>
      {traceback && (
        <ScrollArea label="Traceback" class="traceback">
          <pre>{stripAnsi(traceback)}</pre>
        </ScrollArea>
      )}
    </div>
  );
}
