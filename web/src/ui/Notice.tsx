import type { ComponentChildren } from "preact";

export function Notice({ tone, children }: { tone: "warning" | "bad"; children: ComponentChildren }) {
  return (
    <p class="notice" data-tone={tone} role="alert">
      {children}
    </p>
  );
}
