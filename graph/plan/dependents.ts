// Which instances of the whole pipeline read an instance's files, as far as is known without building anything.

import { asCondition } from "../language/template.ts";
import { type Json, textsIn } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { quoteName } from "../model/patterns.ts";
import { isGathering, many, splitSelector } from "../model/pipeline.ts";
import { type Family, type Instance, select } from "./instances.ts";
import { here, type PlanContext, producersOf, scriptsRunBy } from "./producers.ts";
import { staticScope } from "./scope.ts";

export class Dependents {
  readonly #direct = new Map<Instance, Set<Instance>>();
  /** The targets whose instances have been entered, and how many families were known then. */
  readonly #entered = new Set<string>();
  #known = 0;

  constructor(
    private readonly context: PlanContext,
    private readonly families: ReadonlyMap<string, Family>,
  ) {}

  /** The instances that one names, or whose outputs are among its inputs. None if it is sure to be skipped. */
  #sourcesOf(instance: Instance): readonly Instance[] {
    const { context, families } = this;
    const { name, definition } = instance;
    const scope = staticScope(context, name, instance);
    const condition = definition.if === undefined || scope.now(asCondition(definition.if), "if");
    if (condition !== undefined && !condition) return [];
    const texts = (key: "needs" | "wants" | "after" | "on" | "dir" | "inputs" | "send") =>
      many(definition[key]).flatMap((text) => textsIn(scope.now(text as Json, key)));
    const selectors = [...texts("needs"), ...texts("wants"), ...texts("after")].map(splitSelector);
    const read = (context.pipeline.edges[name] ?? []).filter((other) => !selectors.some(([each]) => each === other));
    const named = [...selectors, ...read.map(splitSelector)].flatMap(([other, id]) => {
      const family = families.get(other);
      return family ? select(family, id, instance) : [];
    });
    const programs = scriptsRunBy(definition).map(quoteName);
    const site = { host: texts("on")[0], dir: texts("dir")[0] };
    return [
      ...named,
      ...producersOf(context, instance, site, [...texts("inputs"), ...programs]),
      ...producersOf(context, instance, here, texts("send")),
    ];
  }

  #enterNewFamilies(): void {
    if (this.#known === this.families.size) return;
    this.#known = this.families.size;
    for (const [name, { instances }] of this.families) {
      if (this.#entered.has(name)) continue;
      for (const instance of instances)
        for (const source of this.#sourcesOf(instance)) memo(this.#direct, source, () => new Set()).add(instance);
      if (this.context.pipeline.edges[name]?.every((other) => this.families.has(other))) this.#entered.add(name);
    }
  }

  /**
   * Those that read an instance directly or through gathering targets. Undefined while a target whose `for` has not been
   * evaluated may be among them. Throws a mistake.
   */
  of(instance: Instance): Instance[] | undefined {
    const { edges, targets } = this.context.pipeline;
    this.#enterNewFamilies();
    const unknown = Object.keys(targets).filter((name) => !this.families.has(name));
    const [passing, readers] = [new Set([instance]), new Set<Instance>()];
    for (const source of passing) {
      if (unknown.some((name) => edges[name]?.includes(source.name))) return undefined;
      for (const other of this.#direct.get(source) ?? [])
        (isGathering(other.definition) ? passing : readers).add(other);
    }
    return [...readers];
  }
}
