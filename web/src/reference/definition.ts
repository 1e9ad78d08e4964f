import { api, bodyOf } from "../api/client";

/** As much of OpenAPI as openapi.yaml uses. */
export interface Schema {
  $ref?: string;
  type?: string;
  format?: string;
  description?: string;
  nullable?: boolean;
  enum?: string[];
  default?: unknown;
  minimum?: number;
  maximum?: number;
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
}

export interface Parameter {
  $ref?: string;
  name: string;
  in: string;
  required?: boolean;
  description?: string;
  schema: Schema;
}

export interface Body {
  $ref?: string;
  description?: string;
  content?: Record<string, { schema?: Schema }>;
}

interface Written {
  operationId: string;
  tags: string[];
  summary: string;
  description?: string;
  "x-role"?: string;
  security?: Record<string, unknown>[];
  parameters?: Parameter[];
  requestBody?: Body;
  responses: Record<string, Body>;
}

export interface Operation extends Written {
  method: string;
  path: string;
  parameters: Parameter[];
}

interface Document {
  info: { description: string };
  paths: Record<string, { parameters?: Parameter[] }>;
  components: {
    schemas: Record<string, Schema>;
    parameters: Record<string, Parameter>;
    responses: Record<string, Body>;
  };
}

export const nameIn = (reference: string) => reference.slice(reference.lastIndexOf("/") + 1);

export async function loadDefinition() {
  // The parser is large, and only this page needs it.
  const [{ parse }, text] = await Promise.all([
    import("yaml"),
    bodyOf(api.GET("/openapi.yaml", { parseAs: "text" })),
  ]);
  const { info, paths, components }: Document = parse(text);
  const resolve = <T extends { $ref?: string }>(part: T, named: Record<string, T>) =>
    part.$ref ? (named[nameIn(part.$ref)] as T) : part;
  const operations = Object.entries(paths).flatMap(([path, { parameters: shared = [], ...methods }]) =>
    Object.entries<Written>(methods).map(
      ([method, written]): Operation => ({
        ...written,
        method: method.toUpperCase(),
        path,
        parameters: [...shared, ...(written.parameters ?? [])].map((parameter) =>
          resolve(parameter, components.parameters),
        ),
        responses: Object.fromEntries(
          Object.entries(written.responses).map(([status, body]) => [
            status,
            resolve(body, components.responses),
          ]),
        ),
      }),
    ),
  );
  return {
    description: info.description,
    operations: operations.filter(({ tags }) => tags[0] !== "dashboard"),
    schemas: components.schemas,
  };
}
