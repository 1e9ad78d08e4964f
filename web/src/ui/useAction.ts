import { useState } from "preact/hooks";
import { ProblemError } from "../api/client";
import { sentence } from "../format";

/** Tracks a request that the user starts. */
export function useAction(action: () => Promise<void>) {
  const [status, setStatus] = useState<{ busy: boolean; error?: string }>({ busy: false });

  async function run() {
    setStatus({ busy: true });
    try {
      await action();
      setStatus({ busy: false });
    } catch (error) {
      const detail = error instanceof ProblemError ? error.message : "the server cannot be reached";
      setStatus({ busy: false, error: sentence(detail) });
    }
  }

  return { ...status, run };
}
