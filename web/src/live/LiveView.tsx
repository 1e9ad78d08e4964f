import type { ComponentChildren } from "preact";
import { sentence } from "../format";
import { ConnectionBanner } from "../ui/ConnectionBanner";
import { Notice } from "../ui/Notice";
import type { Live } from "./useLive";

export function LiveView<T>({ live, children }: { live: Live<T>; children: (data: T) => ComponentChildren }) {
  if (live.refusal) return <Notice tone="bad">{sentence(live.refusal.message)}</Notice>;
  return (
    <>
      {live.lost && <ConnectionBanner />}
      {live.data ? children(live.data) : <p class="loading muted">Loading…</p>}
    </>
  );
}
