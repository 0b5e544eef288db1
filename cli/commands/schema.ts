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

/** A mapping that may also be a `pick`, or a list of picks and mappings. */
const orPick = ({ description, ...node }: SchemaNode): SchemaNode => ({
  description,
  anyOf: [node, expression, { type: "array", items: { anyOf: [node, expression] } } as SchemaNode],
});

/** Prints the pipeline file's Schema as JSON Schema, adding the task kinds, which the engine does not know. */
export async function printSchema(): Promise<void> {
  const kinds = await Promise.all(Object.values(taskKinds).map((load) => load()));
  const schema = JSONSchema.make(pipelineSchema(hostChoices)) as SchemaNode;
  const definitions = { ...schema.$defs } as Record<string, JSONSchema.JsonSchema7>;
  const argumentsOf = kinds.map(({ name, args }) => ({
    name,
    node: withExpressions(JSONSchema.fromAST(args.ast, { definitions }) as SchemaNode),
  }));
  const forEachKind = (rule: (node: SchemaNode) => object) =>
    argumentsOf.map(({ name, node }) => ({
      if: { required: ["uses"], properties: { uses: { const: name } } },
      // biome-ignore lint/suspicious/noThenProperty: JSON Schema's keyword
      then: rule(node),
    }));
  const calls = forEachKind((node) => ({ properties: { with: orPick(partial(node)) } }));
  const wholeCalls = forEachKind(({ required = [] }) =>
    required.length > 0 ? { required: ["with"], properties: { with: { required } } } : {},
  );
  const uses = { anyOf: [{ enum: kinds.map(({ name }) => name).sort() }, { type: "string", pattern: "/.*\\.m?js$" }] };
  const $defs = {
    ...definitions,
    Expression: { type: "string", pattern: "\\$\\{\\{" },
    TaskCall: { type: "object", properties: { uses }, allOf: calls },
    WholeCall: { allOf: wholeCalls },
  };
  const targets = schema.properties?.targets as SchemaNode;
  const target = partial(targets.additionalProperties as SchemaNode);
  const keys = target.properties as SchemaNodes;
  const adopt = keys.adopt as SchemaNode;
  for (const [call, key] of [
    [keys, "env"],
    [keys, "with"],
    [adopt.properties ?? {}, "with"],
  ] as const)
    call[key] = orPick(call[key] as SchemaNode);
  for (const call of [target, adopt]) call.allOf = [{ $ref: "#/$defs/TaskCall" }];
  // Null takes a template's key away.
  target.properties = mapped(keys, (node) => ({
    description: node.description,
    anyOf: [node, { type: "null" } as SchemaNode],
  }));
  // Only a target that extends nothing must be whole as it is written.
  const wholeCall = { allOf: [{ $ref: "#/$defs/WholeCall" }] };
  const alone = {
    ...wholeCall,
    properties: { container: { required: ["image"] }, adopt: { required: ["uses"], ...wholeCall } },
  };
  targets.additionalProperties = { allOf: [{ $ref: "#/$defs/Target" }], anyOf: [{ required: ["extends"] }, alone] };
  Object.assign(schema.properties?.templates ?? {}, { additionalProperties: { $ref: "#/$defs/Target" } });
  // Effect gives every `unknown` the same $id, which validators refuse.
  const withoutIds = (key: string, value: unknown) => (key === "$id" ? undefined : value);
  const whole = { ...schema, title: "A pipeline for omega-pipeline", $defs: { ...$defs, Target: target } };
  process.stdout.write(`${JSON.stringify(whole, withoutIds, 2)}\n`);
}
