import { useEffect, useState } from "preact/hooks";
import { api, bodyOf } from "../api/client";
import { followStream } from "../live/followStream";
import { coalesce } from "../live/waiting";
import { LogBuffer, type ShownLine } from "./LogBuffer";

// More than the buffer keeps, because every redraw of a progress bar counts as a line here.
const TAIL = 5000;
// A flood replaces every line at each draw, and the page must stay responsive in between.
const DRAW_PAUSE_MS = 400;

export interface LogFilter {
  attempt?: number;
  role?: string;
  rank?: number;
}

export interface Log {
  status: "connecting" | "live" | "reconnecting" | "ended";
  lines: ShownLine[];
  hasOlderLines: boolean;
}

export function useLog(id: string, { attempt, role, rank }: LogFilter): Log {
  const [log, setLog] = useState<Log>({ status: "connecting", lines: [], hasOlderLines: false });

  useEffect(() => {
    const buffer = new LogBuffer();
    let status: Log["status"] = "connecting";
    let lastId: number | undefined;
    let startedMidway = false;
    let active = true;

    function draw() {
      if (active)
        setLog({ status, lines: buffer.lines(), hasOlderLines: startedMidway || buffer.overflowed });
    }

    const drawSoon = coalesce(draw, DRAW_PAUSE_MS);

    function setStatus(next: Log["status"]) {
      status = next;
      draw();
    }

    const unfollow = followStream({
      open: (signal) =>
        bodyOf(
          api.GET("/api/v1/jobs/{id}/logs/stream", {
            params: {
              path: { id },
              query: { attempt, role, rank, tail: TAIL },
              header: { "Last-Event-ID": lastId },
            },
            parseAs: "stream",
            signal,
          }),
        ),
      onOpen: () => setStatus("live"),
      onLost: () => setStatus("reconnecting"),
      onId(eventId) {
        // The stream's first id is that of the last line which the tail left out, or 0.
        if (lastId === undefined) startedMidway = eventId !== "0";
        lastId = Number(eventId);
      },
      onEvent({ event, data }) {
        if (event === "end") {
          unfollow();
          setStatus("ended");
        } else if (!event) {
          buffer.add(JSON.parse(data));
          drawSoon();
        }
      },
    });

    return () => {
      active = false;
      unfollow();
    };
  }, [id, attempt, role, rank]);

  return log;
}
