import { useEffect, useState } from "preact/hooks";

async function copy(text: string, near: HTMLElement) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that came over plain HTTP has only the old way.
  const carrier = Object.assign(document.createElement("textarea"), { value: text, className: "unseen" });
  near.after(carrier);
  carrier.select();
  const copied = document.execCommand("copy");
  carrier.remove();
  near.focus();
  if (!copied) throw new Error("the browser refused to copy");
}

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }) {
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => {
    const timer = outcome && setTimeout(() => setOutcome(undefined), 1500);
    return () => clearTimeout(timer);
  }, [outcome]);

  return (
    <button
      type="button"
      class="small"
      title={text}
      aria-live="polite"
      onClick={({ currentTarget }) =>
        copy(text, currentTarget).then(
          () => setOutcome("Copied"),
          () => setOutcome("Not copied"),
        )
      }
    >
      {outcome ?? label}
    </button>
  );
}

export function Command({ text }: { text: string }) {
  return (
    <div class="command">
      <pre>{text}</pre>
      <CopyButton text={text} />
    </div>
  );
}
