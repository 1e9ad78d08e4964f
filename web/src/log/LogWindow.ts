import { api, bodyOf, isRefusal } from "../api/client";
import type { LogLine } from "../api/types";
import { followStream } from "../live/followStream";
import { coalesce, RETRY_MS, sleep } from "../live/waiting";

const PAGE = 250;
const MAX_LINES = 4 * PAGE;
// Keeps a window of huge lines light.
const MAX_LINE_LENGTH = 2000;
// A flood replaces every line at each draw, and the page must stay responsive in between.
const DRAW_PAUSE_MS = 250;

export interface LogFilter {
  attempt?: number;
  role?: string;
  rank?: number;
  search?: string;
}

export interface ShownLine extends LogLine {
  /** How many characters were cut from the end of the text. */
  cut: number;
}

export type Status = "loading" | "following" | "reconnecting" | "paused" | "ended";

/** The part of a log, however long, that is in the page. It follows the end, or is moved a page at a time. */
export class LogWindow {
  lines: ShownLine[] = [];
  status: Status = "loading";
  hasOlder = false;
  error?: string;

  private unfollow?: () => void;
  private moving?: AbortController;
  private readonly drawSoon: () => void;

  constructor(
    private readonly id: string,
    private readonly filter: LogFilter,
    private readonly draw: () => void,
  ) {
    this.drawSoon = coalesce(draw, DRAW_PAUSE_MS);
  }

  showEnd() {
    this.move(async (signal) => {
      // Following on from the last line of all spares the server a second search.
      const last = (await this.read({ before: Number.MAX_SAFE_INTEGER, limit: 1 }, signal)).items[0]?.id ?? 0;
      const { items } = await this.read({ ...this.filter, before: last + 1 }, signal);
      this.lines = [];
      this.prepend(items);
      this.follow(last);
    });
  }

  showAround(id: number) {
    this.move(async (signal) => {
      const [older, newer] = await Promise.all([
        this.read({ ...this.filter, before: id }, signal),
        this.read({ ...this.filter, cursor: String(Math.max(id - 1, 0)) }, signal),
      ]);
      this.lines = newer.items.map(forDisplay);
      this.prepend(older.items);
      this.status = "paused";
    });
  }

  showOlder() {
    const before = this.lines[0]?.id;
    if (this.moving || !this.hasOlder || before === undefined) return;
    this.move(async (signal) => {
      this.prepend((await this.read({ ...this.filter, before }, signal)).items);
      this.status = "paused";
    });
  }

  /** Goes back to following when it gets to the end. */
  showNewer() {
    if (this.moving || this.status !== "paused") return;
    const after = this.lines.at(-1)?.id ?? 0;
    this.move(async (signal) => {
      const { items, next_cursor } = await this.read({ ...this.filter, cursor: String(after) }, signal);
      this.append(items);
      if (!next_cursor && items.length < PAGE / 10) this.follow(items.at(-1)?.id ?? after);
    });
  }

  /** Stands still, or a flood would take away what the user is reading. */
  pause() {
    if (this.status === "paused" || this.moving) return;
    this.unfollow?.();
    this.status = "paused";
    this.draw();
  }

  close() {
    this.unfollow?.();
    this.moving?.abort();
  }

  private async move(load: (signal: AbortSignal) => Promise<void>) {
    this.close();
    const moving = new AbortController();
    this.moving = moving;
    while (!moving.signal.aborted) {
      try {
        await load(moving.signal);
        break;
      } catch (error) {
        if (isRefusal(error)) {
          this.error = error.message;
          break;
        }
        await sleep(RETRY_MS);
      }
    }
    if (moving.signal.aborted) return;
    this.moving = undefined;
    this.draw();
  }

  private read(query: LogFilter & { before?: number; cursor?: string; limit?: number }, signal: AbortSignal) {
    const params = { path: { id: this.id }, query: { limit: PAGE, ...query } };
    return bodyOf(api.GET("/api/v1/jobs/{id}/logs", { params, signal }));
  }

  private prepend(older: LogLine[]) {
    // A page of huge lines is short, too.
    this.hasOlder =
      older.length === PAGE || older.reduce((size, { text }) => size + text.length, 0) > 200_000;
    this.lines = [...older.map(forDisplay), ...this.lines].slice(0, MAX_LINES);
  }

  private append(newer: LogLine[]) {
    const sourceOf = ({ attempt, role, rank, stream }: LogLine) => `${attempt} ${rank} ${stream} ${role}`;
    const latest = new Map(newer.map((line) => [sourceOf(line), line.id]));
    const isReplaced = (line: LogLine) => line.partial && line.id < (latest.get(sourceOf(line)) ?? 0);
    const lines = [...this.lines, ...newer.map(forDisplay)].filter((line) => !isReplaced(line));
    this.hasOlder ||= lines.length > MAX_LINES;
    this.lines = lines.slice(-MAX_LINES);
  }

  private follow(after: number) {
    let lastId = after;
    const become = (status: Status) => {
      this.status = status;
      this.draw();
    };
    this.status = "following";
    this.unfollow = followStream({
      open: (signal) => {
        const params = { path: { id: this.id }, query: this.filter, header: { "Last-Event-ID": lastId } };
        return bodyOf(api.GET("/api/v1/jobs/{id}/logs/stream", { params, parseAs: "stream", signal }));
      },
      onOpen: () => become("following"),
      onLost: () => become("reconnecting"),
      onEvent: ({ event, id, data }) => {
        if (event === "end") {
          this.unfollow?.();
          become("ended");
        } else if (!event) {
          lastId = Number(id);
          this.append(JSON.parse(data));
          this.drawSoon();
        }
      },
    });
  }
}

function forDisplay(line: LogLine): ShownLine {
  const cut = Math.max(0, line.text.length - MAX_LINE_LENGTH);
  // A slice would keep the whole text alive.
  return { ...line, cut, text: cut ? structuredClone(line.text.slice(0, MAX_LINE_LENGTH)) : line.text };
}
