import { useEffect } from "preact/hooks";
import { ProblemError } from "../api/client";
import type { JobSpec } from "../api/types";
import { sentence } from "../format";
import { Notice } from "../ui/Notice";
import { useDraft } from "./useDraft";
import { useSubmission } from "./useSubmission";

interface Field {
  /** As the server names it in a problem. */
  path: string;
  label: string;
  example: string;
  help?: string;
  kind?: "wide" | "pairs";
}

const ROLE = "roles.default.";

const FIELDS: Field[] = [
  {
    path: `${ROLE}command`,
    label: "Command",
    example: "python train.py --lr 3e-4",
    help: "Each rank runs it.",
    kind: "wide",
  },
  {
    path: "workdir",
    label: "Folder",
    example: "/home/ada/project",
    help: "Its path on each node. By default, a new and empty one.",
    kind: "wide",
  },
  { path: "name", label: "Name", example: "train" },
  { path: "python", label: "Interpreter", example: "python" },
  { path: `${ROLE}nodes`, label: "Nodes", example: "1", help: "A number, or MIN:MAX." },
  { path: `${ROLE}ranks_per_node`, label: "Ranks per node", example: "1", help: "A number, gpu or cpu." },
  { path: "max_restarts", label: "Restarts allowed", example: "0" },
  { path: "priority", label: "Priority", example: "0", help: "A higher one runs first." },
  {
    path: "setup",
    label: "Setup",
    example: "uv sync",
    help: "Runs once on each node, before the ranks.",
    kind: "wide",
  },
  { path: "env", label: "Variables", example: "KEY=VALUE", help: "One on each line.", kind: "pairs" },
  { path: "labels", label: "Labels", example: "KEY=VALUE", help: "One on each line.", kind: "pairs" },
];

type Draft = Record<string, string>;

function pairsOf(field: string, text: string): Record<string, string> {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const [, key, value = ""] = line.match(/^\s*([^=]+?)\s*=(.*)$/) ?? [];
      if (key) return [key, value];
      throw new ProblemError(400, {
        type: "",
        title: "",
        status: 400,
        field,
        detail: `must be KEY=VALUE, not "${line}"`,
      });
    }),
  );
}

/** The server reads numbers from text, and says what is wrong with them. */
async function specOf(draft: Draft): Promise<JobSpec> {
  const spec: Record<string, unknown> = {};
  const role: Record<string, unknown> = {};
  for (const { path, kind } of FIELDS) {
    const text = draft[path]?.trim();
    if (text)
      (path.startsWith(ROLE) ? role : spec)[path.replace(ROLE, "")] =
        kind === "pairs" ? pairsOf(path, text) : text;
  }
  return { ...spec, roles: { default: role } } as unknown as JobSpec;
}

export function JobForm() {
  const [draft, setDraft] = useDraft<Draft>("form", {});
  const { onSubmit, busy, error, problem, forget } = useSubmission(draft, specOf);
  const faulty = FIELDS.find(({ path }) => problem?.field?.startsWith(path));
  useEffect(() => faulty && document.getElementById(faulty.path)?.focus(), [faulty]);

  function input(field: Field) {
    const { path, label, example, help, kind } = field;
    const isFaulty = field === faulty;
    const note = isFaulty ? sentence(problem?.detail.replace(`${path}: `, "") ?? "") : help;
    const shared = {
      id: path,
      value: draft[path] ?? "",
      placeholder: example,
      spellcheck: false,
      "aria-invalid": isFaulty,
      "aria-describedby": note && `${path}-note`,
      onInput({ currentTarget }: { currentTarget: { value: string } }) {
        setDraft({ ...draft, [path]: currentTarget.value });
        if (isFaulty) forget();
      },
    };
    return (
      <div key={path} class={kind === "wide" ? "field wide" : "field"}>
        <label for={path}>{label}</label>
        {kind === "pairs" ? <textarea rows={3} {...shared} /> : <input autocapitalize="off" {...shared} />}
        {note && (
          <small id={`${path}-note`} role={isFaulty ? "alert" : undefined}>
            {note}
          </small>
        )}
      </div>
    );
  }

  return (
    <form class="card card-body" aria-label="Job as a form" onSubmit={onSubmit}>
      <div class="fields">{FIELDS.map(input)}</div>
      {error && !faulty && <Notice tone="bad">{error}</Notice>}
      <div class="actions">
        <button type="submit" class="primary" disabled={busy}>
          Submit
        </button>
      </div>
    </form>
  );
}
