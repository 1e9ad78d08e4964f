import { useLocation } from "preact-iso/router";
import { urlWith } from "../api/client";

type Changes = Record<string, string | number | undefined>;

/** The choices of a view, which live in its URL. */
export function useQuery() {
  const { path, query, route } = useLocation();
  const href = (changes: Changes) => urlWith(path, { ...query, ...changes });
  return {
    href,
    text: (name: string): string | undefined => query[name] || undefined,
    number: (name: string): number | undefined =>
      query[name] && Number.isFinite(Number(query[name])) ? Number(query[name]) : undefined,
    /** Adds no entry to the history. */
    set: (changes: Changes) => route(href(changes), true),
    go: (changes: Changes) => route(href(changes)),
  };
}
