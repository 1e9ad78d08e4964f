import { Notice } from "./Notice";

export function ConnectionBanner() {
  return (
    <div class="connection-banner">
      <Notice tone="warning">Connection lost. Reconnecting…</Notice>
    </div>
  );
}
