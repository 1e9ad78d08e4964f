import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Notice } from "./Notice";
import { useAction } from "./useAction";

interface Props {
  label: string;
  act(): Promise<unknown>;
  /** Is asked first, with the children below it. */
  question?: string;
  destructive?: boolean;
  class?: string;
  children?: ComponentChildren;
}

/** A button that makes a request, and shows any refusal. */
export function ActionButton({ label, act, question, destructive, class: look, children }: Props) {
  const [asking, setAsking] = useState(false);
  const action = useAction(() => act().then(() => setAsking(false)));

  function close() {
    setAsking(false);
    action.forget();
  }

  return (
    <>
      <button
        type="button"
        class={look}
        aria-busy={action.busy}
        onClick={question ? () => setAsking(true) : action.run}
      >
        {label}
      </button>
      {(asking || action.error) && (
        <Dialog title={question ?? label} onClose={close}>
          {children}
          {action.error && <Notice tone="bad">{action.error}</Notice>}
          <form method="dialog" class="actions">
            <button type="submit">Back</button>
            {question && (
              <button
                type="button"
                class={destructive ? "danger" : "primary"}
                disabled={action.busy}
                onClick={action.run}
              >
                {label}
              </button>
            )}
          </form>
        </Dialog>
      )}
    </>
  );
}

function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose(): void;
  children: ComponentChildren;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close(); // which gives the focus back
  }, []);
  return (
    <dialog ref={dialog} class="card" aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}
