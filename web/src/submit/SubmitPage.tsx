import { Segments } from "../ui/controls";
import { useQuery } from "../ui/useQuery";
import { useTitle } from "../ui/useTitle";
import { JobForm } from "./JobForm";
import { YamlForm } from "./YamlForm";
import "./submit.css";

export function SubmitPage() {
  useTitle("New job");
  const asYaml = useQuery().text("as") === "yaml";
  return (
    <div class="stack submit">
      <div class="title-row">
        <h1>New job</h1>
        <Segments
          label="Kind of input"
          parameter="as"
          options={[
            [undefined, "Form"],
            ["yaml", "YAML"],
          ]}
        />
      </div>
      <p class="muted">
        A job from here runs code that the nodes already have, in their agents' environment. To ship a folder
        of your own, use <code>rankyard run</code>.
      </p>
      {/* Both stay, so that a look at the other loses nothing. */}
      <div hidden={asYaml}>
        <JobForm />
      </div>
      <div hidden={!asYaml}>
        <YamlForm />
      </div>
    </div>
  );
}
