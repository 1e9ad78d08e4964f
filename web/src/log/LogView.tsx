import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Job } from "../api/types";
import { sentence } from "../format";
import { hasSeveralRoles } from "../job/RankFilter";
import { ScrollArea } from "../ui/ScrollArea";
import { LogRow } from "./LogRow";
import { type LogFilter, LogWindow, type Status } from "./LogWindow";

// Zoomed pages scroll by fractions of a pixel.
const AT_THE_END_PX = 4;
const NEAR_THE_START_PX = 400;

const STATUS_TEXT: Record<Status, string> = {
  loading: "Loading…",
  following: "Following",
  reconnecting: "Reconnecting…",
  paused: "Paused",
  ended: "End of the log",
};

const rowsOf = (scroller: HTMLElement) => [...scroller.querySelectorAll<HTMLElement>(".log-line")];

/** Needs a new key for another job, filter or line. */
export function LogView({ job, filter, line }: { job: Job; filter: LogFilter; line?: number }) {
  const scroller = useRef<HTMLElement>(null);
  // The line that must stay where it is on the screen while others come and go around it.
  const anchor = useRef(line === undefined ? undefined : { id: line, below: 120 });
  const [, setDrawn] = useState({});
  const [log] = useState(() => new LogWindow(job.id, filter, () => setDrawn({})));
  const { lines, status, error } = log;

  useEffect(() => {
    if (line === undefined) log.showEnd();
    else log.showAround(line);
    return () => log.close();
  }, [log, line]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: other lines mean another place to scroll to
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || status === "loading") return;
    function place(element: HTMLElement) {
      const { id = 0, below = 0 } = anchor.current ?? {};
      const row = status === "paused" && rowsOf(element).find((row) => Number(row.dataset.id) >= id);
      element.scrollTo(0, row ? row.offsetTop - below : element.scrollHeight);
    }
    // Moving at a pause would cut the user's own scrolling short.
    if (status !== "paused" || anchor.current) place(element);
    if (status === "paused" && element.scrollHeight <= element.clientHeight) log.showNewer();
    // Lines wrap anew at another width.
    const resizes = new ResizeObserver(
      () => log.status === "paused" || element.scrollTo(0, element.scrollHeight),
    );
    resizes.observe(element);
    return () => resizes.disconnect();
  }, [lines]);

  function onScroll(element: HTMLElement) {
    const { scrollHeight, scrollTop, clientHeight } = element;
    const first = rowsOf(element).find((row) => row.offsetTop >= scrollTop);
    if (first) anchor.current = { id: Number(first.dataset.id), below: first.offsetTop - scrollTop };
    if (scrollHeight - scrollTop - clientHeight <= AT_THE_END_PX) return log.showNewer();
    log.pause();
    if (scrollTop < NEAR_THE_START_PX) log.showOlder();
  }

  function jumpToStart() {
    anchor.current = { id: 0, below: NEAR_THE_START_PX };
    log.showAround(0);
  }

  const nothing = filter.search
    ? "No line has that text."
    : job.ended_at
      ? "No lines."
      : "No lines yet. What the ranks print appears here.";
  return (
    <section class="card" aria-label="Log">
      <ScrollArea
        label="Lines"
        class="log-lines"
        scroller={scroller}
        onScroll={(event) => onScroll(event.currentTarget)}
      >
        {lines.map((shown) => (
          <LogRow
            key={shown.id}
            jobId={job.id}
            line={shown}
            search={filter.search}
            isChosen={shown.id === line}
            withAttempt={job.attempts.length > 1}
            withRole={hasSeveralRoles(job)}
          />
        ))}
        {lines.length === 0 && status !== "loading" && <p class="log-empty muted">{nothing}</p>}
      </ScrollArea>
      <div class="log-footer">
        <span class="muted" role="status">
          {error ? sentence(error) : STATUS_TEXT[status]}
        </span>
        <div class="actions">
          {log.hasOlder && (
            <button type="button" class="small" onClick={jumpToStart}>
              Jump to the start
            </button>
          )}
          {status === "paused" && (
            <button type="button" class="small" onClick={() => log.showEnd()}>
              Jump to the newest
            </button>
          )}
        </div>
      </div>
    </section>
  );
}
