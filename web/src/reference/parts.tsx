import { Fragment } from "preact";
import { nameIn, type Schema } from "./definition";

/** Shows what is between backticks as code. */
export function Prose({ text = "" }: { text?: string }) {
  return <>{text.split("`").map((part, i) => (i % 2 ? <code>{part}</code> : part))}</>;
}

export function Paragraphs({ text = "" }: { text?: string }) {
  return (
    <>
      {text
        .split("\n\n")
        .filter(Boolean)
        .map((paragraph) => (
          <p key={paragraph}>
            <Prose text={paragraph} />
          </p>
        ))}
    </>
  );
}

export function TypeOf({ schema }: { schema: Schema }) {
  return (
    <>
      <BareType schema={schema} />
      {schema.minimum !== undefined && `, from ${schema.minimum}`}
      {schema.maximum !== undefined && ` to ${schema.maximum}`}
      {schema.default !== undefined && `, by default ${schema.default}`}
      {schema.nullable && ", or null"}
    </>
  );
}

function BareType({ schema }: { schema: Schema }) {
  const { $ref, items, additionalProperties: values, allOf, anyOf, oneOf } = schema;
  const parts = allOf ?? anyOf ?? oneOf;
  if ($ref) return <a href={`/reference?open=${nameIn($ref)}`}>{nameIn($ref)}</a>;
  if (items)
    return (
      <>
        list of <TypeOf schema={items} />
      </>
    );
  if (typeof values === "object")
    return (
      <>
        names mapped to <TypeOf schema={values} />
      </>
    );
  if (!parts) return <>{schema.enum?.join(" | ") ?? schema.format ?? schema.type ?? "anything"}</>;
  return (
    <>
      {parts.map((part, i) => (
        <Fragment key={JSON.stringify(part)}>
          {i > 0 && (allOf ? " and " : " or ")}
          <TypeOf schema={part} />
        </Fragment>
      ))}
    </>
  );
}

export interface Member {
  name: string;
  note?: string;
  schema?: Schema;
  description?: string;
}

export function Members({ title, members }: { title: string; members: Member[] }) {
  if (members.length === 0) return null;
  return (
    <>
      <h3>{title}</h3>
      <dl class="members">
        {members.map(({ name, note, schema, description }) => (
          <div key={name + note}>
            <dt>
              <span class="mono">{name}</span>
              <span class="detail">{note}</span>
            </dt>
            <dd>
              {schema && (
                <p class="muted">
                  <TypeOf schema={schema} />
                </p>
              )}
              <Prose text={description} />
            </dd>
          </div>
        ))}
      </dl>
    </>
  );
}
