/**
 * Starts a task whenever the tab is shown, and aborts it whenever the tab is hidden, until the
 * returned function is called. Browsers allow six connections to a host across all tabs, so the
 * streams of a few hidden tabs would otherwise block every request.
 */
export function whileVisible(task: (signal: AbortSignal) => void): () => void {
  let running: AbortController | undefined;

  function restart() {
    running?.abort();
    if (document.hidden) return;
    running = new AbortController();
    task(running.signal);
  }

  document.addEventListener("visibilitychange", restart);
  restart();
  return () => {
    document.removeEventListener("visibilitychange", restart);
    running?.abort();
  };
}
