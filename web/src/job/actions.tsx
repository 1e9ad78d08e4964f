import { useContext, useState } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { api, bodyOf, randomKey } from "../api/client";
import type { Job, JobSummary } from "../api/types";
import { User, useControls } from "../session/user";
import { ActionButton } from "../ui/ActionButton";

interface Props {
  job: JobSummary;
  class?: string;
}

function useTitleOf({ name, owner }: JobSummary): string {
  return owner === useContext(User).user ? name : `${owner}'s ${name}`;
}

export function JobActions({ job }: { job: Job }) {
  const params = { path: { id: job.id } };
  const title = useTitleOf(job);
  if (!useControls(job.owner) || (job.spec.builtin && job.ended_at)) return null;
  return (
    <div class="actions">
      {job.activity?.saves && (
        <>
          <SaveButton job={job} />
          <ActionButton
            label="Save and stop"
            question={`Stop ${title}?`}
            act={() => api.POST("/api/v1/jobs/{id}/stop", { params })}
          >
            <p class="muted">It saves a checkpoint and then ends. You can resume it from there.</p>
          </ActionButton>
        </>
      )}
      {job.ended_at &&
        !job.resumed_by &&
        job.attempts.length > 0 &&
        (job.restartable || job.state !== "succeeded") && (
          <Successor
            job={job}
            verb="resume"
            label="Resume"
            class={job.state === "stopped" ? "primary" : undefined}
          >
            A new job goes on with its code, settings, folder and checkpoints.
          </Successor>
        )}
      <EndOrRepeatButton job={job} />
    </div>
  );
}

function SaveButton({ job }: { job: Job }) {
  const saved = job.latest_checkpoint?.id ?? "none";
  const [askedAfter, setAskedAfter] = useState<string>();
  async function save() {
    await api.POST("/api/v1/jobs/{id}/save", { params: { path: { id: job.id } } });
    setAskedAfter(saved);
  }
  return (
    <ActionButton label={askedAfter === saved && !job.checkpoint_error ? "Saving…" : "Save now"} act={save} />
  );
}

export function EndOrRepeatButton({ job, class: look }: Props) {
  const title = useTitleOf(job);
  if (!useControls(job.owner)) return null;
  if (job.ended_at) {
    return (
      <Successor job={job} verb="rerun" label="Run again" class={look}>
        A new job starts afresh, with its code and settings.
      </Successor>
    );
  }
  return (
    <ActionButton
      label="Cancel job"
      class={look}
      question={`Cancel ${title}?`}
      destructive
      act={() => api.POST("/api/v1/jobs/{id}/cancel", { params: { path: { id: job.id } } })}
    >
      <p class="muted">
        Its ranks get SIGTERM, and SIGKILL after the grace period. If it uses checkpoints, it saves first.
      </p>
    </ActionButton>
  );
}

function Successor({
  job,
  verb,
  label,
  class: look,
  children,
}: Props & { verb: "resume" | "rerun"; label: string; children: string }) {
  const { route } = useLocation();
  const [key] = useState(randomKey);
  if (useContext(User).user !== job.owner) return null;
  async function submit() {
    const params = { path: { id: job.id }, header: { "Idempotency-Key": `${key} ${job.id}` } };
    route(`/jobs/${(await bodyOf(api.POST(`/api/v1/jobs/{id}/${verb}`, { params, body: {} }))).id}`);
  }
  return (
    <ActionButton label={label} class={look} question={`${label}: ${job.name}?`} act={submit}>
      <p class="muted">
        {children} To change its settings, use{" "}
        <code>
          rankyard {verb} {job.id}
        </code>{" "}
        with flags.
      </p>
    </ActionButton>
  );
}
