import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ScrollArea } from "../ui/ScrollArea";
import { LogRow } from "./LogRow";
import type { Sources } from "./sources";
import { type Log, type LogFilter, useLog } from "./useLog";

// Zoomed pages scroll by fractions of a pixel.
const BOTTOM_TOLERANCE_PX = 4;

const STATUS_TEXT: Record<Log["status"], string> = {
  connecting: "Connecting…",
  live: "Following",
  reconnecting: "Reconnecting…",
  ended: "End of the log",
};

export function LogView({ jobId, sources, filter }: { jobId: string; sources: Sources; filter: LogFilter }) {
  const log = useLog(jobId, filter);
  // The view stands still while the user is scrolled up, or a flood would take away what they are reading.
  const [paused, setPaused] = useState<Log>();
  const { lines, hasOlderLines } = paused ?? log;
  const scroller = useRef<HTMLElement>(null);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (paused || !element) return;
    const follow = () => element.scrollTo(0, element.scrollHeight);
    follow();
    // Lines wrap anew at another width.
    const resizes = new ResizeObserver(follow);
    resizes.observe(element);
    return () => resizes.disconnect();
  });

  function pauseUnlessAtBottom({ scrollHeight, scrollTop, clientHeight }: HTMLElement) {
    const atBottom = scrollHeight - scrollTop - clientHeight <= BOTTOM_TOLERANCE_PX;
    setPaused(atBottom ? undefined : (paused ?? log));
  }

  return (
    <>
      <ScrollArea
        label="Lines"
        class="log-lines"
        scroller={scroller}
        onScroll={(event) => pauseUnlessAtBottom(event.currentTarget)}
      >
        {lines.map((line) => (
          <LogRow
            key={line.id}
            line={line}
            withAttempt={sources.attempts.length > 1}
            withRole={sources.severalRoles}
          />
        ))}
        {lines.length === 0 && (
          <p class="log-empty muted">{log.status === "ended" ? "No lines." : "No lines yet."}</p>
        )}
      </ScrollArea>
      <div class="log-footer muted">
        <span role="status">{paused && log.status === "live" ? "Paused" : STATUS_TEXT[log.status]}</span>
        {hasOlderLines && (
          <span>
            Older lines are in <code>rankyard logs {jobId}</code>
          </span>
        )}
        {paused && (
          <button type="button" onClick={() => setPaused(undefined)}>
            Jump to the newest
          </button>
        )}
      </div>
    </>
  );
}
