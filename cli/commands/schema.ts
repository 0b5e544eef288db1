import * as JSONSchema from "effect/JSONSchema";
import { PipelineFile } from "../../graph/language/schema.ts";
import { taskKinds } from "../../tasks/kinds.ts";

/** As much of JSON Schema as is walked here. */
interface Shape {
  description?: string | undefined;
  $defs?: Shapes | undefined;
  required?: readonly string[];
  properties?: Shapes | undefined;
  additionalProperties?: Shape | boolean | undefined;
  items?: Shape | undefined;
  anyOf?: readonly Shape[] | undefined;
  allOf?: readonly object[];
}
type Shapes = Record<string, Shape>;

const mapped = (shapes: Shapes | undefined, change: (shape: Shape) => Shape): Shapes | undefined =>
  shapes && Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [name, change(shape)]));

/** The same shape, in which any member may also be written as an expression. */
function withExpressions(shape: Shape): Shape {
  const loose = ({ description, ...member }: Shape): Shape => ({
    description,
    anyOf: [withExpressions(member), { $ref: "#/$defs/Expression" } as Shape],
  });
  const { properties, additionalProperties: rest, items, anyOf } = shape;
  return {
    ...shape,
    properties: mapped(properties, loose),
    additionalProperties: typeof rest === "object" ? loose(rest) : rest,
    items: items && loose(items),
    anyOf: anyOf?.map(withExpressions),
  };
}

/** Prints the language's own Schema as JSON Schema, with what it cannot know: the task kinds, which lie above it. */
export async function printSchema(): Promise<void> {
  const kinds = await Promise.all(Object.values(taskKinds).map((load) => load()));
  const schema = JSONSchema.make(PipelineFile) as Shape;
  const definitions = { ...schema.$defs } as Record<string, JSONSchema.JsonSchema7>;
  const calls = kinds.map(({ name, args }) => {
    const shape = withExpressions(JSONSchema.fromAST(args.ast, { definitions }) as Shape);
    return {
      if: { required: ["uses"], properties: { uses: { const: name } } },
      // biome-ignore lint/suspicious/noThenProperty: JSON Schema's keyword
      then: { required: shape.required?.length ? ["with"] : [], properties: { with: shape } },
    };
  });
  const $defs = {
    ...definitions,
    Expression: { type: "string", pattern: "\\$\\{\\{" },
    TaskCall: { type: "object", properties: { uses: { enum: kinds.map(({ name }) => name).sort() } }, allOf: calls },
  };
  const target = schema.properties?.targets?.additionalProperties as Shape;
  for (const call of [target, target.properties?.adopt as Shape]) call.allOf = [{ $ref: "#/$defs/TaskCall" }];
  // Effect gives every `unknown` the same $id, which validators refuse.
  const withoutIds = (key: string, value: unknown) => (key === "$id" ? undefined : value);
  const whole = { ...schema, title: "A pipeline for omega-pipeline", $defs };
  process.stdout.write(`${JSON.stringify(whole, withoutIds, 2)}\n`);
}
