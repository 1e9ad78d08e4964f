import type { ComponentChildren } from "preact";
import { urlWith } from "../api/client";
import type { Job, RoleSpec } from "../api/types";
import { shellCommand } from "../format";
import { Card } from "../ui/Card";
import { Command } from "../ui/Command";
import { Timestamp } from "../ui/time";

export function Facts({ job }: { job: Job }) {
  const { spec } = job;
  const roles = Object.entries(spec.roles);
  const labels = labelsOf(job);

  return (
    <Card title="Settings">
      <dl class="facts">
        <Fact name="Owner">{job.owner}</Fact>
        <Fact name="Submitted">
          <Timestamp at={job.created_at} />
        </Fact>
        <Fact name="Priority">{job.priority}</Fact>
        <Fact name="Restarts allowed">{spec.max_restarts ?? 0}</Fact>
        <Fact name="Restartable">{job.restartable ? "Yes" : "No"}</Fact>
        {spec.workdir && <Fact name="Folder">{spec.workdir}</Fact>}
        {labels.length > 0 && (
          <Fact name="Labels">
            <ul class="legend">
              {labels.map((label) => (
                <li key={label}>
                  <a href={urlWith("/jobs", { search: label })}>{label}</a>
                </li>
              ))}
            </ul>
          </Fact>
        )}
        {variablesOf(job).length > 0 && (
          <Fact name="Variables" wide>
            <span class="mono">{variablesOf(job).join(" ")}</span>
          </Fact>
        )}
        {spec.setup && (
          <Fact name="Setup" wide>
            <Command text={spec.setup} />
          </Fact>
        )}
        {roles.map(([name, role]) => (
          <Fact key={name} name={roles.length > 1 ? `Command of ${name}` : "Command"} wide>
            <Command text={commandOf(role)} />
          </Fact>
        ))}
      </dl>
    </Card>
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

export function labelsOf({ labels }: Pick<Job, "labels">): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}

export function commandOf({ command }: RoleSpec): string {
  return typeof command === "string" ? command : shellCommand(command.map(String));
}

/** Leaves out the values that should not be on a shared screen. */
export function variablesOf({ spec }: Job): string[] {
  return Object.entries(spec.env ?? {}).map(
    ([name, value]) =>
      `${name}=${/TOKEN|SECRET|KEY|PASS|AUTH|CRED/i.test(name) || /:\/\/.*@/.test(String(value)) ? "…" : value}`,
  );
}
