// What `import { … } from "omega-pipeline"` gives to a user's task kind. Every name here is a public promise.

export { Failed } from "../model/errors.ts";
export { sh } from "../model/shell.ts";
export type { Result, TaskContext, Wanted } from "../services/task.ts";
export { defineEffectKind, defineKind, type Kind } from "./define.ts";
export * as Effect from "./effect.ts";
export * as Schema from "./schema.ts";
export type { Task } from "./task.ts";
