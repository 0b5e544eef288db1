// Runs a user's file to get its task kind, and has whatever goes wrong in it name that file and line.

import { Console } from "node:console";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as ParseResult from "effect/ParseResult";
import { Blocked, Failed, Mistake, type Stop, Waiting, Withheld } from "../model/errors.ts";
import { sha256 } from "../model/json.ts";
import type { KindPackages, KindSources } from "../model/pipeline.ts";
import type { AnyTaskKind, Result } from "../services/task.ts";
import { Kind } from "./define.ts";
import * as library from "./index.ts";

const isStop = (error: unknown): error is Stop =>
  [Mistake, Failed, Withheld, Waiting, Blocked].some((kind) => error instanceof kind);

/** The innermost of the user's lines in an error's stack, as in `kinds/mean.mjs:7`. */
function placeOf(error: unknown, dir: string, sources: KindSources): string | undefined {
  for (const frame of error instanceof Error ? `${error.stack}`.split("\n") : []) {
    for (const name of Object.keys(sources)) {
      const line = /^\d+/.exec(frame.split(`${pathToFileURL(join(dir, name)).href}:`)[1] ?? "");
      if (line) return `${name}:${line}`;
    }
  }
  return undefined;
}

function describe(error: unknown): string {
  if (!(error instanceof Error)) return typeof error === "string" ? error : inspect(error);
  return error.name === "Error" ? error.message : `${error.name}: ${error.message}`;
}

/** The first part of a value that JSON would lose or change. */
function notJson(value: unknown, path: readonly string[] = []): string | undefined {
  if (path.length > 50) return "it is nested over 50 deep, or contains itself";
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return;
  const isList = Array.isArray(value);
  if (!isList && (typeof value !== "object" || ![Object.prototype, null].includes(Object.getPrototypeOf(value))))
    return `${path.join(".") || "it"} is ${inspect(value).slice(0, 60)}, which JSON cannot hold`;
  for (const [key, part] of Object.entries(isList ? [...value] : value)) {
    const fault = part === undefined && !isList ? undefined : notJson(part, [...path, key]);
    if (fault) return fault;
  }
  return undefined;
}

function faultOf({ value: schema }: Kind["definition"], result: Result<unknown> | undefined): string | undefined {
  if (result?.skipped) return undefined;
  if (result?.value === undefined) return "its Effect must succeed with { value }";
  const checked = ParseResult.validateEither(schema)(result.value, { onExcessProperty: "error" });
  if (Either.isRight(checked)) return notJson(result.value);
  const [issue] = ParseResult.ArrayFormatter.formatIssueSync(checked.left);
  return `${issue?.path.length ? `${issue.path.join(".")}: ` : ""}${issue?.message.slice(0, 200)}. Correct run, or the kind's value`;
}

/** The kind that the first of the sources exports. Rejects with a mistake. */
export async function loadUserKind(
  dir: string,
  sources: KindSources,
  packages: KindPackages = {},
): Promise<AnyTaskKind> {
  const files = Object.entries(sources);
  const [name = ""] = Object.keys(sources);
  // Standard output belongs to `--json`.
  globalThis.console = new Console(process.stderr);
  const { importFrom } = createRequire(`${import.meta.dirname}/`)("./hooks.cjs");
  const texts = files.map(([path, text]) => [join(dir, path), text]);
  const { default: kind } = await importFrom(texts, library).catch((error: unknown) => {
    const lacking = /^Cannot find package '(.*?)'/.exec(describe(error))?.[1];
    const importing = lacking && files.find(([, text]) => text.includes(lacking));
    const place = importing
      ? `${importing[0]}:${importing[1].split("\n").findIndex((line) => line.includes(lacking)) + 1}`
      : (placeOf(error, dir, sources) ?? name);
    const fault = lacking
      ? `the package ${lacking} is not installed. Run npm install ${lacking} in ${dir}`
      : describe(error);
    throw new Mistake({ message: `${place}: ${fault}` });
  });
  if (!(kind instanceof Kind))
    throw new Mistake({ message: `${name}:1: it exports no task kind. Write export default defineKind({ … }).` });

  const { definition, origin } = kind;
  const failure = (error: unknown) => {
    const [first, ...rest] = describe(error).split("\n");
    const place = placeOf(error, dir, sources) ?? placeOf(origin, dir, sources) ?? name;
    return new Failed({ reason: `${place}: ${first}`, detail: rest.slice(0, 12).join("\n") || undefined });
  };
  const noGate = () => Effect.die(new Error('permit needs a gate. Add one to the kind, as in gate: "post"'));
  return {
    ...definition,
    name: `./${name}`,
    version: 1,
    sources: Object.fromEntries(files.map(([path, text]) => [path, sha256(text)])),
    packages,
    run: (args, context) =>
      Effect.suspend(() => {
        const running = definition.run(args, definition.gate ? context : { ...context, permit: noGate });
        return Effect.isEffect(running)
          ? running
          : Effect.die("run must return an Effect. For an async function, use defineKind");
      }).pipe(
        Effect.tap((result) => {
          const fault = faultOf(definition, result);
          return fault ? Effect.die(`run gave a wrong value: ${fault}`) : Effect.void;
        }),
        Effect.catchAllCause((cause) => {
          if (Cause.isInterruptedOnly(cause)) return Effect.failCause(cause);
          const error = Cause.squash(cause);
          return Effect.fail(isStop(error) ? error : failure(error));
        }),
      ),
  };
}
