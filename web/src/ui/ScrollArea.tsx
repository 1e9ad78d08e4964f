import type { ComponentProps, Ref } from "preact";

type Props = { label: string; scroller?: Ref<HTMLElement> } & ComponentProps<"section">;

export function ScrollArea({ label, scroller, ...props }: Props) {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard can only scroll what it can focus
  return <section ref={scroller} aria-label={label} tabIndex={0} {...props} />;
}
