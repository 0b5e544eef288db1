// Checks the names in a target's expressions and selectors.

import type * as AST from "effect/SchemaAST";
import { Mistake, messageOf, type Place } from "../model/errors.ts";
import { isList, isObject, type Json } from "../model/json.ts";
import {
  type Definitions,
  type HostSpec,
  many,
  type SelectorKey,
  selectorKeys,
  splitSelector,
  type TargetDefinition,
} from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import type { AnyTaskKind } from "../services/task.ts";
import { fieldNames, isListShape, stepInto } from "./decode.ts";
import {
  asCondition,
  eachString,
  hasExpression,
  parseTemplate,
  pathOf,
  referencesIn,
  subtractionHint,
} from "./template.ts";

export interface Known extends Definitions {
  readonly kinds: ReadonlyMap<string, AnyTaskKind<unknown>>;
  /** Collects the variables read through `env`. */
  readonly variables: Set<string>;
}

const isSelectorKey = (key: string): boolean => selectorKeys.includes(key as SelectorKey);
const verbatimKeys = ["description", "setup", "run", "uses", "pass-env", "outward", "recalls"];
const keysBeforeNeeds = ["for", "if", ...selectorKeys];

/** The shape of what a reference to a target leads to, as far as its task kind says. Throws on a field it lacks. */
function shapeOf([name = "", ...steps]: readonly string[], known: Known, at: Place): readonly AST.AST[] {
  const target = known.targets[name];
  const kind = known.kinds.get(target?.uses ?? "");
  if (!kind) return [];
  // Several instances read as a list of values.
  const first = target?.for !== undefined && /^(\*|\d+)$/.test(steps[0] ?? "") ? 1 : 0;
  return steps.slice(first).reduce(
    (shapes, step) => {
      const fields = step === "*" || isListShape(shapes) ? null : fieldNames(shapes);
      if (fields && !fields.includes(step)) {
        throw new Mistake({ message: `the value of ${name} has no ${step}. ${suggest(step, fields)}`, at });
      }
      return stepInto(shapes, step);
    },
    [kind.value.ast] as readonly AST.AST[],
  );
}

/** The names that `for` binds, or null if only running can tell. */
function boundNames(source: Json | undefined, known: Known, at: Place): readonly string[] | null {
  if (source === undefined) return [];
  if (isObject(source)) return ["item", "id", ...Object.keys(source)];
  if (isList(source)) {
    if (source.some((item) => typeof item === "string" && hasExpression(item))) return null;
    return ["item", "id", ...source.flatMap((item) => (isObject(item) ? Object.keys(item) : []))];
  }
  const [only, ...more] = parseTemplate(String(source));
  if (only === undefined || typeof only === "string" || more.length > 0) return ["item", "id"];
  const path = pathOf(only);
  if (path?.[0] === "params") return ["item", "id"];
  if (path?.[0] === "vars" && known.vars) {
    const rows = path.length === 2 ? known.vars[path[1] ?? ""] : undefined;
    return isList(rows) ? boundNames(rows, known, at) : null;
  }
  const fields = path && fieldNames(stepInto(shapeOf(path, known, at), "*"));
  return fields && ["item", "id", ...fields];
}

/** `attempt` can be read only where it cannot change the key. `steps` lead there from the target or the host. */
function insistOnAttempt([key, field]: Place, at: Place): void {
  if (key === "job" && (field === "memory" || field === "walltime" || field === "queue")) return;
  const message =
    "attempt can be read only in a job's memory, walltime and queue, since a retry must compute the same result.";
  throw new Mistake({ message, at });
}

/** Checks a host's `setup`, and the names that its defaults for jobs read. */
export function checkHost(name: string, { setup = "", job = {} }: HostSpec, known: Known): void {
  if (hasExpression(setup)) throw new Mistake({ message: noExpressionInSetup, at: ["hosts", name, "setup"] });
  eachString(job, (text, below) => {
    const at = ["hosts", name, "job", ...below];
    const refuse = (message: string) => new Mistake({ message, at });
    let paths: string[][];
    try {
      paths = referencesIn(parseTemplate(text));
    } catch (error) {
      throw refuse(`cannot read this expression: ${messageOf(error)}`);
    }
    const params = Object.keys(known.params ?? {});
    for (const [first = "", field] of paths) {
      if (first === "attempt") insistOnAttempt(at.slice(2), at);
      else if (first === "env") known.variables.add(field?.toLowerCase() ?? "*");
      else if (first !== "params" && first !== "vars")
        throw refuse(`a host's job can read only params, vars, env and attempt, not ${first}.`);
      else if (first === "params" && field !== undefined && !params.includes(field))
        throw refuse(`${field} is not a parameter. ${suggest(field, params)}`);
    }
  });
}

export const noExpressionInSetup: string =
  "${{ }} is not allowed in setup, so that data never becomes code. Set a variable under a target's env, and use $NAME here.";

/** Checks every name in a target's expressions and selectors, and returns the targets among them with their places. */
export function checkNames(name: string, target: TargetDefinition, known: Known): Map<string, Place> {
  const named = new Map<string, Place>();
  const isTarget = (other: string) => Object.hasOwn(known.targets, other);
  const references: { key: string; path: string[]; at: Place }[] = [];
  for (const [key, value] of Object.entries(target)) {
    if (verbatimKeys.includes(key)) continue;
    eachString(key === "if" || key === "always" ? asCondition(value) : value, (text, below) => {
      const at = ["targets", name, key, ...below];
      if (isSelectorKey(key)) {
        const [other, id] = splitSelector(text);
        if (!isTarget(other)) {
          throw new Mistake({ message: `${other} is not a target. ${suggest(other, Object.keys(known.targets))}`, at });
        }
        // One instance may need another of the same target; that is checked once they exist.
        if (other !== name || id === undefined) named.set(other, at);
      }
      if (!hasExpression(text)) return;
      try {
        for (const path of referencesIn(parseTemplate(text))) references.push({ key, path, at });
      } catch (error) {
        throw new Mistake({
          message: `cannot read this expression: ${messageOf(error).replace(/([^.?])$/, "$1.")}`,
          at,
        });
      }
    });
  }
  const bound = references.length > 0 ? boundNames(target.for, known, ["targets", name, "for"]) : [];
  for (const { key, path, at } of references) {
    const [first = "", field] = path;
    const among = (names: readonly string[], what: string, step = field) => {
      if (step === undefined || step === "*" || names.includes(step)) return;
      const hint = subtractionHint(step, (start) => names.includes(start)) ?? suggest(step, names);
      throw new Mistake({ message: `${step} is not ${what}. ${hint}`, at });
    };
    const own = key === "for" ? [] : bound;
    if (first === "env") known.variables.add(field?.toLowerCase() ?? "*");
    if (own?.includes(first) || first === "env" || (first === "hosts" && !isTarget(first))) continue;
    if (first === "params") among(Object.keys(known.params ?? {}), "a parameter");
    else if (first === "attempt" && !isTarget(first)) insistOnAttempt(at.slice(2), at);
    else if (first === "recalls") among(many(target.recalls), "in this target's recalls");
    else if (first === "vars" && !isTarget(first) && (known.vars || own))
      among(Object.keys(known.vars ?? {}), "under vars");
    else if (
      first === "after" ||
      first === "wants" ||
      (first === "needs" && !isTarget(first) && (own || target.needs))
    ) {
      if (keysBeforeNeeds.includes(key)) {
        throw new Mistake({
          message: `${first} is not known yet when ${key} is evaluated. Read it in with or env.`,
          at,
        });
      }
      among(
        many(target[first]).map((selector) => splitSelector(selector)[0]),
        `in this target's ${first}`,
      );
      if (first !== "needs") continue;
      const [part, ...steps] = path.slice(/^(\*|\d+)$/.test(path[2] ?? "") ? 3 : 2);
      if (key === "on" || key === "dir") among(["value"], `known before ${key} is`, part ?? "value");
      else among(["value", "outputs", "dir"], "a part of a need", part ?? "value");
      if (part === "value") shapeOf([field ?? "", ...steps], known, at);
    } else if (isTarget(first) && !(own === null && first === name)) {
      if (isSelectorKey(key)) {
        throw new Mistake({ message: `${key} can read only params, vars and the fields of for, not ${first}.`, at });
      }
      shapeOf(path, known, at);
      named.set(first, at);
    } else if (own !== null) {
      const hint = Object.hasOwn(known.params ?? {}, first)
        ? `Did you mean params.${first}?`
        : Object.hasOwn(known.vars ?? {}, first)
          ? `Did you mean vars.${first}?`
          : (subtractionHint(first, (start) => own.includes(start)) ??
            suggest(first, [...own, "params", "vars", "env", ...Object.keys(known.targets)]));
      throw new Mistake({ message: `${first} means nothing here. ${hint}`, at });
    }
  }
  return named;
}
