import { useState } from "preact/hooks";
import { ProblemError } from "../api/client";
import type { Problem } from "../api/types";
import { sentence } from "../format";

/** Tracks a request that the user starts. */
export function useAction(action: () => Promise<unknown>) {
  const [status, setStatus] = useState<{ busy: boolean; error?: string; problem?: Problem }>({ busy: false });

  async function run() {
    setStatus({ busy: true });
    try {
      await action();
      setStatus({ busy: false });
    } catch (error) {
      const detail = error instanceof ProblemError ? error.message : "the server cannot be reached";
      setStatus({
        busy: false,
        error: sentence(detail),
        problem: error instanceof ProblemError ? error.problem : undefined,
      });
    }
  }

  return { ...status, run, forget: () => setStatus({ busy: false }) };
}
