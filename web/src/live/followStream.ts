import { createParser, type ParserCallbacks } from "eventsource-parser";
import { isRefusal } from "../api/client";
import { RETRY_MS, sleep } from "./waiting";
import { whileVisible } from "./whileVisible";

// The server writes to an idle stream every five seconds, so this much silence is a dead connection.
const SILENCE_MS = 20_000;

interface Follower extends Pick<ParserCallbacks, "onEvent" | "onId"> {
  open(signal: AbortSignal): Promise<ReadableStream<BufferSource>>;
  onOpen(): void;
  onLost(): void;
}

/**
 * Follows server-sent events until the server refuses or the returned function is called.
 * EventSource will not do: it gives up at a 503, hides a 401, and cannot be told where to resume.
 */
export function followStream(follower: Follower): () => void {
  return whileVisible(async (signal) => {
    while (!signal.aborted) {
      const error = await readStream(follower, signal).catch((error: unknown) => error);
      if (signal.aborted) return;
      follower.onLost();
      if (isRefusal(error)) return;
      await sleep(RETRY_MS);
    }
  });
}

async function readStream(follower: Follower, signal: AbortSignal): Promise<void> {
  const silence = new AbortController();
  const startWatchdog = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let watchdog = startWatchdog();
  try {
    const body = await follower.open(AbortSignal.any([signal, silence.signal]));
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    const parser = createParser(follower);
    follower.onOpen();
    for (;;) {
      const chunk = await reader.read();
      if (chunk.done || signal.aborted) return;
      clearTimeout(watchdog);
      watchdog = startWatchdog();
      parser.feed(chunk.value);
    }
  } finally {
    clearTimeout(watchdog);
  }
}
