import { api, bodyOf } from "../api/client";
import { Notice } from "../ui/Notice";
import { useDraft } from "./useDraft";
import { useSubmission } from "./useSubmission";

const EXAMPLE = `name: hello
max_restarts: 0
roles:
  train:
    nodes: 1
    ranks_per_node: 2
    command: echo hello from rank $RANK
`;

const specOf = (text: string) => bodyOf(api.POST("/api/v1/job-files", { body: { text } }));

export function YamlForm() {
  const [text, setText] = useDraft("yaml", EXAMPLE);
  const { onSubmit, busy, error, problem, forget } = useSubmission(text, specOf);
  const numbers = text.split("\n").map((_, i) => i + 1);
  const faulty = problem?.line;

  return (
    <form class="card card-body" aria-label="Job as YAML" onSubmit={onSubmit}>
      <div class="editor mono">
        <div class="editor-lines" aria-hidden="true">
          {numbers.map((number) => (
            <div key={number} data-faulty={number === faulty}>
              <span>{number}</span>
            </div>
          ))}
        </div>
        <textarea
          aria-label="Job file"
          aria-invalid={Boolean(faulty)}
          rows={Math.max(numbers.length + 1, 12)}
          wrap="off"
          spellcheck={false}
          autocapitalize="off"
          value={text}
          onInput={(event) => {
            setText(event.currentTarget.value);
            forget();
          }}
        />
      </div>
      {error && <Notice tone="bad">{faulty ? `Line ${faulty}: ${problem?.detail}` : error}</Notice>}
      <div class="actions">
        <button type="submit" class="primary" disabled={busy}>
          Submit
        </button>
      </div>
    </form>
  );
}
