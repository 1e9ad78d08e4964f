import createClient from "openapi-fetch";
import type { paths } from "./schema.gen";
import type { Problem } from "./types";

/** An answer that was not a success. Its message is the problem's detail. */
export class ProblemError extends Error {
  constructor(
    readonly status: number,
    readonly problem?: Problem,
  ) {
    super(problem?.detail ?? `the server answered ${status}`);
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
    throw new ProblemError(response.status, problem);
  },
});

export async function bodyOf<T>(call: Promise<{ data?: T }>): Promise<NonNullable<T>> {
  const { data } = await call;
  if (data === undefined || data === null) throw new Error("the answer has no body");
  return data;
}

export const MAX_PAGE = 1000;

/** Follows a list's cursors to its end. */
export async function allOf<T>(
  page: (query: {
    cursor?: string;
    limit: number;
  }) => Promise<{ data?: { items: T[]; next_cursor?: string } }>,
): Promise<T[]> {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const body = await bodyOf(page({ cursor, limit: MAX_PAGE }));
    items.push(...body.items);
    cursor = body.next_cursor;
  } while (cursor);
  return items;
}

export function urlWith(path: string, query: Record<string, string | number | undefined>): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return search.size > 0 ? `${path}?${search}` : path;
}

/** crypto.randomUUID is missing on pages that come over plain HTTP. */
export function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("");
}
