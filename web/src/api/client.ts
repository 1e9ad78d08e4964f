import createClient from "openapi-fetch";
import type { paths } from "./schema.gen";
import type { Problem } from "./types";

/** An answer that was not a success. Its message is the problem's detail. */
export class ProblemError extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

/** Tells an answer that would be the same next time from an outage, which is worth a retry. */
export function isRefusal(error: unknown): error is ProblemError {
  return error instanceof ProblemError && error.status < 500 && ![408, 429].includes(error.status);
}

const unauthorizedListeners = new Set<() => void>();

/** Calls the listener at every 401, until the returned function is called. */
export function onUnauthorized(listener: () => void): () => void {
  unauthorizedListeners.add(listener);
  return () => unauthorizedListeners.delete(listener);
}

/** Its calls throw unless they succeed. */
export const api = createClient<paths>({ cache: "no-store" });

api.use({
  async onResponse({ response }) {
    if (response.ok) return;
    // A proxy's error page is no problem document.
    const problem: Problem | undefined = await response.json().catch(() => undefined);
    if (response.status === 401) {
      for (const listener of unauthorizedListeners) listener();
    }
    throw new ProblemError(response.status, problem?.detail ?? `the server answered ${response.status}`);
  },
});

export async function bodyOf<T>(call: Promise<{ data?: T }>): Promise<NonNullable<T>> {
  const { data } = await call;
  if (data === undefined || data === null) throw new Error("the answer has no body");
  return data;
}
