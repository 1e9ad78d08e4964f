import type { ComponentChildren } from "preact";

interface Props {
  title: string;
  /** Stands beside the title. */
  note?: ComponentChildren;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Card({ title, note, actions, children }: Props) {
  return (
    <section class="card" aria-label={title}>
      <div class="card-header">
        <h2>{title}</h2>
        {note && <span class="muted">{note}</span>}
        {actions && <div class="actions">{actions}</div>}
      </div>
      {children}
    </section>
  );
}
