// Evaluates `for`, which turns targets into instances.

import * as Effect from "effect/Effect";
import { hasExpression } from "../language/template.ts";
import { attempting, Mistake, type Place, type Stop } from "../model/errors.ts";
import { itemsMatching } from "../model/files.ts";
import { asText, isList, isObject, type Json, textsIn } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { isGlob } from "../model/patterns.ts";
import { limits, many, type SelectorKey, type TargetDefinition } from "../model/pipeline.ts";
import { lookNow } from "../services/local-files.ts";
import { Family, type Instance, type Items } from "./instances.ts";
import { checkOwnership } from "./ownership.ts";
import type { PlanContext } from "./producers.ts";
import { type Scope, staticScope } from "./scope.ts";

function itemsOf(context: PlanContext, name: string, scope: Scope, written: Json, evaluated: Json): Items {
  const at: Place = ["targets", name, "for"];
  const list = (source: Json | undefined, value: Json): readonly Json[] => {
    if (value === null || isList(value)) return value ?? [];
    const pattern = typeof value === "string" ? scope.asPattern(source ?? null, "for") : undefined;
    if (pattern === undefined || (hasExpression(asText(source)) && !isGlob(pattern))) {
      throw new Mistake({ message: `for needs a list or a glob, but this is ${asText(value).slice(0, 60)}.`, at });
    }
    const found = memo(context.globs, pattern, () => lookNow(itemsMatching(context.pipeline.dir, pattern)));
    if (found.length > 0) return found;
    throw new Mistake({ message: `${value} matches nothing. Correct the glob, or write a list such as [a, b].`, at });
  };
  if (!isObject(written) || !isObject(evaluated)) return list(written, evaluated);
  return Object.fromEntries(Object.entries(evaluated).map(([field, value]) => [field, list(written[field], value)]));
}

/** The instances of a target whose `for` reads other targets. */
export const expandWith = (context: PlanContext, name: string, scope: Scope): Effect.Effect<Family, Stop> => {
  const definition = context.pipeline.targets[name] as TargetDefinition;
  return Effect.flatMap(scope.evaluate(definition.for ?? null, "for"), (evaluated) =>
    attempting(() => {
      const family = new Family(name, definition, itemsOf(context, name, scope, definition.for ?? null, evaluated));
      checkOwnership(context, new Map([[name, family]]));
      return family;
    }),
  );
};

/** The instances of every target whose `for` can be evaluated before anything runs. Throws a mistake. */
export function expandStatic(context: PlanContext, havePassed: boolean = false): Map<string, Family> {
  const families = new Map<string, Family>();
  let count = 0;
  for (const [name, definition] of Object.entries(context.pipeline.targets)) {
    const written = definition.for;
    let items: Items | undefined;
    if (written !== undefined) {
      const scope = staticScope(context, name);
      const evaluated = scope.now(written, "for");
      if (evaluated === undefined) continue;
      items = itemsOf(context, name, scope, written, evaluated);
    }
    const family = new Family(name, definition, items);
    families.set(name, family);
    count += family.instances.length;
    if (count > limits.instances) {
      throw new Mistake({
        message: `the pipeline has over ${limits.instances} instances.`,
        at: ["targets", name, "for"],
      });
    }
  }
  checkOwnership(context, families, havePassed);
  return families;
}

/** The selectors under a key, which read nothing but parameters, `vars` and the instance's own fields. */
export const selectorsOf = (scope: Scope, instance: Instance, key: SelectorKey): readonly string[] =>
  many(instance.definition[key]).flatMap((selector) => {
    const value = scope.now(selector, key);
    if (value !== undefined) return textsIn(value);
    const message = `${selector} reads a name that ${instance.label} does not have. Use params, vars or a field of its for.`;
    throw new Mistake({ message, at: ["targets", instance.name, key] });
  });
