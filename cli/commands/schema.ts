// The `schema` command: prints a JSON Schema of the pipeline file.

import * as JSONSchema from "effect/JSONSchema";
import { pipelineSchema } from "../../graph/index.ts";
import { hostChoices } from "../../resources/hosts/choices.ts";
import { taskKinds } from "../../tasks/kinds.ts";

/** The part of a JSON Schema node that this file reads. */
interface SchemaNode {
  description?: string | undefined;
  $defs?: SchemaNodes | undefined;
  required?: readonly string[];
  properties?: SchemaNodes | undefined;
  additionalProperties?: SchemaNode | boolean | undefined;
  items?: SchemaNode | undefined;
  anyOf?: readonly SchemaNode[] | undefined;
  allOf?: readonly object[];
}
type SchemaNodes = Record<string, SchemaNode>;

const mapped = (nodes: SchemaNodes | undefined, change: (node: SchemaNode) => SchemaNode): SchemaNodes | undefined =>
  nodes && Object.fromEntries(Object.entries(nodes).map(([name, node]) => [name, change(node)]));

/** The same shape, in which any member may also be written as an expression. */
function withExpressions(node: SchemaNode): SchemaNode {
  const loose = ({ description, ...member }: SchemaNode): SchemaNode => ({
    description,
    anyOf: [withExpressions(member), expression],
  });
  const { properties, additionalProperties: rest, items, anyOf } = node;
  return {
    ...node,
    properties: mapped(properties, loose),
    additionalProperties: typeof rest === "object" ? loose(rest) : rest,
    items: items && loose(items),
    anyOf: anyOf?.map(withExpressions),
  };
}

/** The same shape with nothing required, since a template or a target may give the rest. */
const partial = (node: SchemaNode): SchemaNode =>
  JSON.parse(JSON.stringify(node, (key, value) => (key === "required" && Array.isArray(value) ? undefined : value)));

const expression = { $ref: "#/$defs/Expression" } as SchemaNode;

/** A mapping that may also be a `pick`, or have one under `<<`. */
const orPick = ({ description, ...node }: SchemaNode): SchemaNode => ({
  description,
  anyOf: [{ ...node, properties: { ...node.properties, "<<": {} } }, expression],
});

const hasPick = { required: ["with"], properties: { with: { required: ["<<"] } } };

/** Prints the pipeline file's Schema as JSON Schema, adding the task kinds, which the engine does not know. */
export async function printSchema(): Promise<void> {
  const kinds = await Promise.all(Object.values(taskKinds).map((load) => load()));
  const schema = JSONSchema.make(pipelineSchema(hostChoices)) as SchemaNode;
  const definitions = { ...schema.$defs } as Record<string, JSONSchema.JsonSchema7>;
  const calls = kinds.map(({ name, args }) => {
    const node = withExpressions(JSONSchema.fromAST(args.ast, { definitions }) as SchemaNode);
    const missing = node.required?.length
      ? { required: ["with"], properties: { with: { required: node.required } } }
      : {};
    return {
      if: { required: ["uses"], properties: { uses: { const: name } } },
      // biome-ignore lint/suspicious/noThenProperty: JSON Schema's keyword
      then: { properties: { with: orPick(partial(node)) }, anyOf: [{ required: ["extends"] }, hasPick, missing] },
    };
  });
  const uses = { anyOf: [{ enum: kinds.map(({ name }) => name).sort() }, { type: "string", pattern: "/.*\\.m?js$" }] };
  const $defs = {
    ...definitions,
    Expression: { type: "string", pattern: "\\$\\{\\{" },
    TaskCall: { type: "object", properties: { uses }, allOf: calls },
  };
  const target = schema.properties?.targets?.additionalProperties as SchemaNode;
  const keys = target.properties as SchemaNodes;
  for (const key of ["with", "env"]) keys[key] = orPick(keys[key] as SchemaNode);
  // In a target that extends a template, null takes a key away.
  const template = { ...partial(target), allOf: [{ properties: { uses: $defs.TaskCall.properties.uses } }] };
  target.properties = mapped(keys, (node) => ({
    description: node.description,
    anyOf: [node, { type: "null" } as SchemaNode],
  }));
  Object.assign(schema.properties?.templates ?? {}, { additionalProperties: template });
  for (const call of [target, keys.adopt as SchemaNode]) call.allOf = [{ $ref: "#/$defs/TaskCall" }];
  // Effect gives every `unknown` the same $id, which validators refuse.
  const withoutIds = (key: string, value: unknown) => (key === "$id" ? undefined : value);
  const whole = { ...schema, title: "A pipeline for omega-pipeline", $defs };
  process.stdout.write(`${JSON.stringify(whole, withoutIds, 2)}\n`);
}
