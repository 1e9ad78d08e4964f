import { useEffect, useState } from "preact/hooks";
import { api, bodyOf, isRefusal, type ProblemError } from "../api/client";
import { followStream } from "./followStream";
import { coalesce, RETRY_MS, sleep } from "./waiting";

const RELOAD_PAUSE_MS = 250;

export interface Live<T> {
  data?: T;
  refusal?: ProblemError;
  /** The data may be out of date. */
  lost: boolean;
}

interface Options {
  /** Reload at this job's events only. */
  job?: string;
  /** Also reload this often, for what changes without an event. */
  pollMs?: number;
}

/** Loads data, and again whenever the cluster changes. `load` must keep its identity between renders. */
export function useLive<T>(load: () => Promise<T>, { job, pollMs }: Options = {}): Live<T> {
  const [result, setResult] = useState<Live<T>>({ lost: false });
  const [streamLost, setStreamLost] = useState(false);

  useEffect(() => {
    let active = true;
    const reload = coalesce(async () => {
      if (!active) return;
      try {
        const data = await load();
        if (active) setResult({ data, lost: false });
      } catch (error) {
        if (!active) return;
        if (isRefusal(error)) return setResult({ refusal: error, lost: false });
        setResult((last) => ({ ...last, lost: true }));
        await sleep(RETRY_MS);
        if (!document.hidden) reload();
      }
    }, RELOAD_PAUSE_MS);

    reload();
    const poll = pollMs && setInterval(() => document.hidden || reload(), pollMs);
    const unfollow = followStream({
      open: (signal) =>
        bodyOf(api.GET("/api/v1/events", { params: { query: { job } }, parseAs: "stream", signal })),
      // The stream starts at the present, so a reload makes up for whatever came before it.
      onOpen() {
        setStreamLost(false);
        reload();
      },
      onEvent: reload,
      onLost: () => setStreamLost(true),
    });

    return () => {
      active = false;
      clearInterval(poll);
      unfollow();
    };
  }, [load, job, pollMs]);

  return { ...result, lost: !result.refusal && (result.lost || streamLost) };
}
