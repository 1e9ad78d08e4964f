import type { ComponentChildren } from "preact";
import { Command } from "./Command";

interface Props {
  title: string;
  /** What to type next. */
  command?: string;
  children?: ComponentChildren;
}

export function Empty({ title, command, children }: Props) {
  return (
    <div class="card empty">
      <h2>{title}</h2>
      {children && <p class="muted">{children}</p>}
      {command && <Command text={command} />}
    </div>
  );
}
