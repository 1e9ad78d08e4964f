import { useEffect, useRef, useState } from "preact/hooks";
import { isRefusal, ProblemError } from "../api/client";
import type { ClusterEvent, JobSummary } from "../api/types";
import { onNews } from "./events";
import { coalesce, RETRY_MS, sleep } from "./waiting";

const RELOAD_PAUSE_MS = 400;

/** Nodes report their progress this often, and that causes no event. */
export const POLL_MS = 2000;

export interface Live<T> {
  data?: T;
  /** The server's answer to the last try, if that was no success. */
  error?: ProblemError;
  reload(): void;
}

interface Options {
  reloadAt?(event: ClusterEvent): boolean;
  pollMs?: number;
  /** Shows the last key's data until the next one's has come. */
  keepPrevious?: boolean;
}

/** Keeps up with one job. */
export function following({ id, ended_at }: JobSummary): Options {
  return { reloadAt: (event) => event.job === id, pollMs: ended_at ? undefined : POLL_MS };
}

/** Loads data, and again when it may have changed. `key` has all that `load` depends on. */
export function useLive<T>(
  key: unknown[],
  load: (signal: AbortSignal) => Promise<T>,
  options: Options = {},
): Live<T> {
  const identity = JSON.stringify(key);
  const [result, setResult] = useState<{ identity: string; data?: T; error?: ProblemError }>();
  const latest = useRef({ load, options });
  latest.current = { load, options };
  const reloader = useRef(() => {});

  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    const reload = coalesce(async () => {
      if (signal.aborted) return;
      try {
        const data = await latest.current.load(signal);
        if (!signal.aborted) setResult({ identity, data });
      } catch (error) {
        if (signal.aborted) return;
        if (isRefusal(error)) return setResult({ identity, error });
        if (error instanceof ProblemError) {
          setResult((last) => ({ ...(last?.identity === identity && last), identity, error }));
        }
        await sleep(RETRY_MS);
        if (!document.hidden) reload();
      }
    }, RELOAD_PAUSE_MS);

    reloader.current = reload;
    reload();
    const unlisten = onNews((news) => {
      const { reloadAt } = latest.current.options;
      if (news === "reopened" || (reloadAt && (news === "opened" || reloadAt(news)))) reload();
    });
    return () => {
      leaving.abort();
      unlisten();
    };
  }, [identity]);

  const { pollMs } = options;
  useEffect(() => {
    if (!pollMs) return;
    const poll = setInterval(() => document.hidden || reloader.current(), pollMs);
    return () => clearInterval(poll);
  }, [pollMs]);

  const shown = result?.identity === identity || options.keepPrevious ? result : undefined;
  return { data: shown?.data, error: shown?.error, reload: () => reloader.current() };
}
