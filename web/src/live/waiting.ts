export const RETRY_MS = 1000;

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Returns a function that asks for a run. Runs never overlap, and calls during one or the pause after it share the next. */
export function coalesce(run: () => void | Promise<void>, pauseMs: number): () => void {
  let wanted = false;
  let busy = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    while (wanted) {
      wanted = false;
      await run();
      await sleep(pauseMs);
    }
    busy = false;
  };
}
