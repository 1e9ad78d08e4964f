import type { ComponentChildren } from "preact";
import { sentence } from "../format";
import { Notice } from "../ui/Notice";
import type { Live } from "./useLive";

export function LiveView<T>({ live, children }: { live: Live<T>; children: (data: T) => ComponentChildren }) {
  if (live.data !== undefined) return <>{children(live.data)}</>;
  if (live.error) return <Notice tone="bad">{sentence(live.error.message)}</Notice>;
  return <p class="loading muted">Loading…</p>;
}
