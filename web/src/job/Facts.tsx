import type { ComponentChildren } from "preact";
import type { Job, RoleSpec } from "../api/types";
import { capitalize, shellCommand } from "../format";
import { Duration, Timestamp } from "../ui/time";

export function Facts({ job }: { job: Job }) {
  const roles = Object.entries(job.spec.roles);
  const labels = Object.entries(job.labels).map(([key, value]) => `${key}=${value}`);

  return (
    <dl class="card facts">
      <Fact name="ID">
        <span class="mono">{job.id}</span>
      </Fact>
      <Fact name="Owner">{job.owner}</Fact>
      <Fact name="Submitted">
        <Timestamp at={job.created_at} />
      </Fact>
      <Fact name="Duration">
        <Duration from={job.started_at} to={job.ended_at} />
      </Fact>
      <Fact name="Priority">{job.priority}</Fact>
      {labels.length > 0 && (
        <Fact name="Labels">
          <ul class="labels">
            {labels.map((label) => (
              <li key={label}>
                <code>{label}</code>
              </li>
            ))}
          </ul>
        </Fact>
      )}
      {job.latest_checkpoint && (
        <Fact name="Checkpoint" wide>
          Step {job.latest_checkpoint.step} at <span class="mono">{job.latest_checkpoint.path}</span>
        </Fact>
      )}
      {job.checkpoint_error && (
        <Fact name="Checkpoint error" wide>
          {capitalize(job.checkpoint_error)}
        </Fact>
      )}
      {roles.map(([name, role]) => (
        <Fact key={name} name={roles.length > 1 ? `Command of ${name}` : "Command"} wide>
          <pre>{commandOf(role)}</pre>
        </Fact>
      ))}
    </dl>
  );
}

function Fact({ name, wide, children }: { name: string; wide?: boolean; children: ComponentChildren }) {
  return (
    <div class={wide ? "wide" : undefined}>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

function commandOf({ command }: RoleSpec): string {
  return typeof command === "string" ? command : shellCommand(command.map(String));
}
