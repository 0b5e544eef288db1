import * as Effect from "effect/Effect";
import { chart } from "./chart.ts";
import { attempting, Mistake, type Place, type Stop } from "./errors.ts";
import { Family, type Instance, type Items } from "./instances.ts";
import { asText, isList, isObject, type Json, textsIn } from "./json.ts";
import { limits, many, type TargetDefinition } from "./language/pipeline.ts";
import { hasExpression } from "./language/template.ts";
import { memo } from "./memo.ts";
import { isGlob } from "./patterns.ts";
import type { Ground, Run } from "./run.ts";
import { type Scope, staticScope } from "./scope.ts";

function itemsOf(run: Ground, name: string, written: Json, evaluated: Json): Items {
  const at: Place = ["targets", name, "for"];
  const list = (source: Json | undefined, value: Json): readonly Json[] => {
    if (value === null || isList(value)) return value ?? [];
    if (typeof value !== "string" || (hasExpression(asText(source)) && !isGlob(value))) {
      throw new Mistake({ message: `for needs a list or a glob, but this is ${asText(value).slice(0, 60)}.`, at });
    }
    const found = memo(run.globs, value, () => run.workspace.items(value));
    if (found.length > 0) return found;
    throw new Mistake({ message: `${value} matches nothing. Correct the glob, or write a list such as [a, b].`, at });
  };
  if (!isObject(written) || !isObject(evaluated)) return list(written, evaluated);
  return Object.fromEntries(Object.entries(evaluated).map(([field, value]) => [field, list(written[field], value)]));
}

export const definitionOf = (run: Pick<Run, "pipeline">, name: string): TargetDefinition =>
  run.pipeline.targets[name] as TargetDefinition;

/** The instances of a target whose `for` reads other targets. */
export const expandWith = (run: Ground, name: string, scope: Scope): Effect.Effect<Family, Stop> => {
  const definition = definitionOf(run, name);
  return Effect.flatMap(scope.evaluate(definition.for ?? null, "for"), (evaluated) =>
    attempting(() => {
      const family = new Family(name, definition, itemsOf(run, name, definition.for ?? null, evaluated));
      chart(run, new Map([[name, family]]));
      return family;
    }),
  );
};

/** The instances of every target whose `for` can be evaluated before anything runs. Throws a mistake. */
export function expandStatic(run: Ground): Map<string, Family> {
  const families = new Map<string, Family>();
  let count = 0;
  for (const [name, definition] of Object.entries(run.pipeline.targets)) {
    const written = definition.for;
    const evaluated = written === undefined ? null : staticScope(run, name).now(written, "for");
    if (evaluated === undefined) continue;
    const family = new Family(
      name,
      definition,
      written === undefined ? undefined : itemsOf(run, name, written, evaluated),
    );
    families.set(name, family);
    count += family.instances.length;
    if (count > limits.instances) {
      throw new Mistake({
        message: `the pipeline has over ${limits.instances} instances.`,
        at: ["targets", name, "for"],
      });
    }
  }
  chart(run, families);
  return families;
}

/** The selectors under a key, which read nothing but parameters and the instance's own fields. */
export const selectorsOf = (scope: Scope, instance: Instance, key: "needs" | "wants" | "after"): readonly string[] =>
  many(instance.definition[key]).flatMap((selector) => {
    const value = scope.now(selector, key);
    if (value !== undefined) return textsIn(value);
    const message = `${selector} reads a name that ${instance.label} does not have. Use params or a field of its for.`;
    throw new Mistake({ message, at: ["targets", instance.name, key] });
  });
