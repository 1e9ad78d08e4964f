import { useRef } from "preact/hooks";
import { api } from "../api/client";
import type { Job } from "../api/types";
import { Notice } from "../ui/Notice";
import { useAction } from "../ui/useAction";

export function CancelButton({ job }: { job: Job }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const cancel = useAction(async () => {
    await api.POST("/api/v1/jobs/{id}/cancel", { params: { path: { id: job.id } } });
    dialog.current?.close();
  });

  return (
    <>
      <button type="button" onClick={() => dialog.current?.showModal()}>
        Cancel job
      </button>
      <dialog ref={dialog} class="card" aria-labelledby="cancel-question">
        <h2 id="cancel-question">Cancel {job.name}?</h2>
        <p class="muted">
          Its ranks get SIGTERM, then SIGKILL after {job.spec.grace}. This cannot be undone.
        </p>
        {cancel.error && <Notice tone="bad">{cancel.error}</Notice>}
        <div class="actions">
          <button type="button" onClick={() => dialog.current?.close()}>
            Keep job
          </button>
          <button type="button" class="danger" disabled={cancel.busy} onClick={cancel.run}>
            Cancel job
          </button>
        </div>
      </dialog>
    </>
  );
}
