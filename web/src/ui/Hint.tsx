import type { ComponentChildren } from "preact";
import { Command } from "./Command";

/** Is Empty for the inside of a card. */
export function Hint({ command, children }: { command?: string; children: ComponentChildren }) {
  return (
    <div class="card-body">
      <p class="muted">{children}</p>
      {command && <Command text={command} />}
    </div>
  );
}
