// The two ways in which a user defines a task kind: with an async function, or with an Effect.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Stop } from "../model/errors.ts";
import type { AnyTaskKind, Result, TaskContext } from "../services/task.ts";
import { runAsync, type Task } from "./task.ts";

/** A Schema, or the fields of a mapping, as in `{ file: Schema.String }`. */
type Shape = Schema.Schema.AnyNoContext | Schema.Struct.Fields;
type TypeOf<S> = S extends Schema.Schema.Any
  ? Schema.Schema.Type<S>
  : S extends Schema.Struct.Fields
    ? Schema.Struct<S>["Type"]
    : never;

interface Definition<Args, Value> {
  readonly description?: string;
  /** What `with` may hold. Without this, nothing. */
  readonly args?: Args;
  /** What `run` gives, for other targets to read. It is stored as JSON. Without this, null. */
  readonly value?: Value;
  /** Arguments that say how to get the result and not what it is. They stay out of the key. */
  readonly unkeyed?: readonly (keyof TypeOf<Args> & string)[];
  /** The flag, without its dashes, that `permit` asks for. */
  readonly gate?: string;
  /** It looks at things that no key covers, so its targets run every time. */
  readonly always?: boolean;
}

/** What a kind's file exports by default. */
export class Kind {
  /** Its stack tells on which line the kind was defined. */
  readonly origin: Error = new Error();
  constructor(readonly definition: Omit<AnyTaskKind, "name" | "version">) {}
}

function schemaOf(key: string, shape: unknown): Schema.Schema.AnyNoContext {
  if (Schema.isSchema(shape)) return shape as Schema.Schema.AnyNoContext;
  const isField = (field: unknown) => Schema.isSchema(field) || Schema.isPropertySignature(field);
  const isMapping = typeof shape === "object" && shape !== null;
  const wrong = isMapping && Object.entries(shape).find(([, field]) => !isField(field))?.[0];
  if (isMapping && wrong === undefined) return Schema.Struct(shape as Record<string, Schema.Schema.AnyNoContext>);
  throw new Error(`${key}${wrong ? `.${wrong}` : ""} must be a Schema, such as Schema.String or Schema.Number`);
}

const keys = ["description", "args", "value", "unkeyed", "gate", "always", "run"];

function kindOf(given: Definition<Shape, Shape> & { readonly run: unknown }, run: AnyTaskKind["run"]): Kind {
  const { description = "", args = {}, value = Schema.Null, unkeyed, gate, always } = given;
  const unknown = Object.keys(given).find((key) => !keys.includes(key));
  if (unknown) throw new Error(`${unknown} is not a key of a task kind. Use ${keys.join(", ")}`);
  if (typeof given.run !== "function") throw new Error("a task kind needs run, a function");
  if (unkeyed !== undefined && !Array.isArray(unkeyed)) throw new Error("unkeyed must be a list of arguments' names");
  if (gate !== undefined && !(typeof gate === "string" && /^[a-z][a-z\d-]*$/.test(gate)))
    throw new Error('gate must be a flag without its dashes, such as "post"');
  const schemas = { args: schemaOf("args", args), value: schemaOf("value", value) };
  return new Kind({ description, ...schemas, unkeyed, gate, always, run });
}

/** A task kind whose `run` is a plain function. What it returns is the target's value, and what it throws fails the target. */
export function defineKind<Args extends Shape = Record<never, never>, Value extends Shape | undefined = undefined>(
  definition: Definition<Args, Value> & {
    run(
      args: TypeOf<Args>,
      task: Task,
    ): NoInfer<Value extends undefined ? void | Promise<void> : TypeOf<Value> | Promise<TypeOf<Value>>>;
  },
): Kind {
  return kindOf(definition as never, (args, context) =>
    Effect.map(
      runAsync(context, (task) => definition.run(args, task)),
      (value) => ({ value: value ?? null }),
    ),
  );
}

/** A task kind whose `run` is an Effect, with the same context and result as the built-in kinds. */
export function defineEffectKind<Args extends Shape = Record<never, never>, Value extends Shape = typeof Schema.Null>(
  definition: Definition<Args, Value> & {
    run(args: TypeOf<Args>, context: TaskContext): Effect.Effect<Result<NoInfer<TypeOf<Value>>>, Stop | Error>;
  },
): Kind {
  return kindOf(definition as never, (args, context) => definition.run(args, context) as never);
}
