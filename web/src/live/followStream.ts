import { createParser, type ParserCallbacks } from "eventsource-parser";
import { isRefusal } from "../api/client";
import { RETRY_MS, sleep } from "./waiting";
import { whileVisible } from "./whileVisible";

// The server writes to an idle stream every three seconds, so this much silence is a dead connection.
const SILENCE_MS = 7000;

// A browser allows six connections to a host over all its windows, so those in the background take turns.
const [TURN_MS, REST_MS] = [500, 1500];

interface Follower extends Pick<ParserCallbacks, "onEvent" | "onId"> {
  /** After a rest, it must go on from where it was. */
  open(signal: AbortSignal, afterRest: boolean): Promise<ReadableStream<BufferSource>>;
  onOpen(afterRest: boolean): void;
  onLost(): void;
}

/**
 * Follows server-sent events until the server refuses or the returned function is called.
 * EventSource will not do: it gives up at a 503, hides a 401, and cannot be told where to resume.
 */
export function followStream(follower: Follower): () => void {
  return whileVisible(async (signal) => {
    for (let rests = false; !signal.aborted; await sleep(rests ? REST_MS : RETRY_MS)) {
      const ending: unknown = await readStream(follower, signal, rests).catch((error: unknown) => error);
      rests = ending === "rest";
      if (signal.aborted) return;
      if (!rests) follower.onLost();
      if (isRefusal(ending)) return;
    }
  });
}

async function readStream(
  follower: Follower,
  signal: AbortSignal,
  afterRest: boolean,
): Promise<"rest" | "broken"> {
  const hangUp = new AbortController();
  const startWatchdog = () => setTimeout(() => hangUp.abort(), SILENCE_MS);
  let watchdog = startWatchdog();
  let turns: ReturnType<typeof setInterval> | undefined;
  let ending: "rest" | "broken" = "broken";
  try {
    const body = await follower.open(AbortSignal.any([signal, hangUp.signal]), afterRest);
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    const parser = createParser(follower);
    follower.onOpen(afterRest);
    turns = setInterval(() => {
      if (document.hasFocus()) return;
      ending = "rest";
      reader.cancel().catch(() => {}); // it may have broken already
    }, TURN_MS);
    for (;;) {
      const chunk = await reader.read();
      if (chunk.done || signal.aborted) return ending;
      clearTimeout(watchdog);
      watchdog = startWatchdog();
      parser.feed(chunk.value);
    }
  } finally {
    clearTimeout(watchdog);
    clearInterval(turns);
    hangUp.abort();
  }
}
