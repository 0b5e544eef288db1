import * as JSONSchema from "effect/JSONSchema";
import { PipelineFile } from "../graph/language/schema.ts";
import { taskKinds } from "../tasks/kinds.ts";

/** Prints the language's own Schema as JSON Schema, with what it cannot know: the task kinds, which lie above it. */
export function printSchema(): void {
  const schema = { ...JSONSchema.make(PipelineFile), title: "A pipeline for omega-pipeline" };
  const text = JSON.stringify(
    schema,
    (key, value) => {
      if (key === "uses") return { type: "string", description: "A task kind", enum: Object.keys(taskKinds).sort() };
      // Effect gives every `unknown` the same $id, which validators refuse.
      return key === "$id" ? undefined : value;
    },
    2,
  );
  process.stdout.write(`${text}\n`);
}
