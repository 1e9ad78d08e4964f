import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { grouped } from "../collections";
import { capitalize } from "../format";
import { LiveView } from "../live/LiveView";
import { useLive } from "../live/useLive";
import { Card } from "../ui/Card";
import { Command } from "../ui/Command";
import { SearchBox } from "../ui/controls";
import { useQuery } from "../ui/useQuery";
import { useTitle } from "../ui/useTitle";
import { type Body, loadDefinition, type Operation, type Schema } from "./definition";
import { type Member, Members, Paragraphs, TypeOf } from "./parts";
import "./reference.css";

const METHOD_TONES: Record<string, string> = { GET: "active", POST: "good", PUT: "warning", DELETE: "bad" };

export function ReferencePage() {
  useTitle("API");
  const query = useQuery();
  const live = useLive([], loadDefinition);
  const matches = (text: string) => text.toLowerCase().includes(query.text("search")?.toLowerCase() ?? "");

  return (
    <div class="stack reference">
      <div class="title-row">
        <h1>API</h1>
        <a class="button" href="/openapi.yaml" download="openapi.yaml">
          Download openapi.yaml
        </a>
      </div>
      <LiveView live={live}>
        {({ description, operations, schemas }) => (
          <>
            <Paragraphs text={description} />
            <div class="toolbar">
              <SearchBox
                label="Find a route or a type"
                value={query.text("search")}
                onSearch={(search) => query.set({ search })}
              />
            </div>
            {grouped(
              operations.filter(({ method, path, summary }) => matches(`${method} ${path} ${summary}`)),
              ({ tags }) => tags[0] ?? "",
            ).map(([tag, own]) => (
              <Card key={tag} title={capitalize(tag)}>
                {own.map((operation) => (
                  <OperationEntry key={operation.operationId} operation={operation} />
                ))}
              </Card>
            ))}
            <Card title="Types">
              {Object.entries(schemas)
                .filter(([name]) => matches(name))
                .map(([name, schema]) => (
                  <SchemaEntry key={name} name={name} schema={schema} />
                ))}
            </Card>
          </>
        )}
      </LiveView>
    </div>
  );
}

function Entry({
  id,
  heading,
  children,
}: {
  id: string;
  heading: ComponentChildren;
  children: ComponentChildren;
}) {
  const query = useQuery();
  const isOpen = query.text("open") === id;
  const entry = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isOpen) entry.current?.scrollIntoView({ block: "nearest" });
  }, [isOpen]);
  return (
    <div ref={entry} class="entry">
      <a href={query.href({ open: isOpen ? undefined : id })} aria-expanded={isOpen}>
        {heading}
      </a>
      {isOpen && <div class="card-body">{children}</div>}
    </div>
  );
}

function membersOf(name: string, { description, content = { "": {} } }: Body): Member[] {
  return Object.entries(content).map(([type, { schema }]) => ({ name, note: type, schema, description }));
}

function curlOf({ method, path, parameters, requestBody, security }: Operation): string {
  const required = parameters.filter((parameter) => parameter.required && parameter.in === "query");
  const search = required.map(({ name }) => `${name}=${name.toUpperCase()}`).join("&");
  const url =
    location.origin +
    path.replace(/\{(\w+)\}/g, (_, name: string) => name.toUpperCase()) +
    (search && `?${search}`);
  return [
    "curl",
    method !== "GET" && `-X ${method}`,
    `"${url}"`,
    security?.length !== 0 && '-H "Authorization: Bearer $TOKEN"',
    requestBody && (requestBody.content?.["application/json"] ? "--json @body.json" : "--upload-file FILE"),
  ]
    .filter(Boolean)
    .join(" ");
}

function OperationEntry({ operation }: { operation: Operation }) {
  const { operationId, method, path, summary, description, parameters, requestBody, responses } = operation;
  const heading = (
    <>
      <b class="method toned mono" data-tone={METHOD_TONES[method]}>
        {method}
      </b>
      <span class="mono">{path}</span>
      <span class="muted">{summary.replaceAll("`", "")}</span>
    </>
  );
  return (
    <Entry id={operationId} heading={heading}>
      <Paragraphs text={description} />
      {operation["x-role"] && <Paragraphs text={`It takes the role \`${operation["x-role"]}\`.`} />}
      <Command text={curlOf(operation)} />
      <Members
        title="Parameters"
        members={parameters.map((one) => ({ ...one, note: `${one.in}${one.required ? ", required" : ""}` }))}
      />
      <Members title="Body" members={requestBody ? membersOf("body", requestBody) : []} />
      <Members
        title="Answers"
        members={Object.entries(responses).flatMap(([status, body]) => membersOf(status, body))}
      />
    </Entry>
  );
}

function SchemaEntry({ name, schema }: { name: string; schema: Schema }) {
  const members = [schema, ...(schema.allOf ?? [])].flatMap(({ properties = {}, required = [] }) =>
    Object.entries(properties).map(([key, own]) => ({
      name: key,
      note: required.includes(key) ? "" : "optional",
      schema: own,
      description: own.description,
    })),
  );
  return (
    <Entry id={name} heading={<span class="mono">{name}</span>}>
      <Paragraphs text={schema.description} />
      <p class="muted">
        <TypeOf schema={schema} />
      </p>
      <Members title="Fields" members={members} />
    </Entry>
  );
}
