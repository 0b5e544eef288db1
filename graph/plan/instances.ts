// A target's instances, and how a selector chooses among them.

import { Mistake, type Place } from "../model/errors.ts";
import { asText, canonical, isList, isObject, type Json, type JsonObject } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { limits, many, splitSelector, type TargetDefinition } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";

/** One thing to build: a target without `for`, or one item of a target with it. */
export interface Instance {
  /** `name` or `name:id`. */
  readonly label: string;
  readonly name: string;
  readonly id: string;
  readonly definition: TargetDefinition;
  /** The names that `for` binds. */
  readonly fields: JsonObject;
  readonly item: Json;
  /** Other ids that select it. */
  readonly aliases: readonly string[];
  readonly family: Family;
}

/** The evaluated `for`: the items themselves, or the items for each name. */
export type Items = readonly Json[] | Readonly<Record<string, readonly Json[]>>;

const unshared = ["id", "aliases"];

export class Family {
  readonly instances: readonly Instance[];
  readonly fieldNames: ReadonlySet<string>;
  #byId: Map<string, Instance[]> | undefined;
  readonly #byFields = new Map<string, Map<string, Instance[]>>();

  /** Throws a mistake if items lack ids, repeat one, or are too many. */
  constructor(
    readonly name: string,
    readonly definition: TargetDefinition,
    items?: Items,
  ) {
    const made = items === undefined ? [{ id: "", fields: {}, item: null }] : this.#combine(items);
    const seen = new Set<string>();
    this.instances = made.map(({ id, fields, item }) => {
      if (seen.has(id)) throw this.#mistake(`two items have the id ${id}. Make each distinct.`);
      seen.add(id);
      const aliases = isObject(item) ? many(item.aliases).map(asText) : [];
      return { label: items ? `${name}:${id}` : name, name, id, definition, fields, item, aliases, family: this };
    });
    this.fieldNames = new Set(made.flatMap(({ fields }) => Object.keys(fields)));
  }

  #mistake(message: string): Mistake {
    return new Mistake({ message, at: ["targets", this.name, "for"] });
  }

  #idOf(item: Json): string {
    const id = isObject(item) ? item.id : item;
    if (id !== undefined && typeof id !== "object" && id !== "") return String(id);
    throw this.#mistake(`the item ${canonical(item).slice(0, 80)} has no id. Use a name, or a record with an id.`);
  }

  #combine(items: Items): { id: string; fields: JsonObject; item: Json }[] {
    const count = isList(items) ? items.length : Object.values(items).reduce((all, list) => all * list.length, 1);
    if (count > limits.instances)
      throw this.#mistake(`this makes ${count} instances; the limit is ${limits.instances}.`);
    if (isList(items)) {
      return items.map((item) => ({ id: this.#idOf(item), fields: isObject(item) ? item : { item }, item }));
    }
    let combinations: JsonObject[] = [{}];
    for (const [name, list] of count > 0 ? Object.entries(items) : []) {
      combinations = combinations.flatMap((fields) => list.map((item) => ({ ...fields, [name]: item })));
    }
    const idOf = (fields: JsonObject) =>
      Object.values(fields)
        .map((item) => this.#idOf(item))
        .join("/");
    return count > 0 ? combinations.map((fields) => ({ id: idOf(fields), fields, item: fields })) : [];
  }

  /** The instance of that id or alias, else those whose ids go on from it after a slash. */
  withId(id: string): readonly Instance[] {
    if (!this.#byId) {
      const byId = new Map<string, Instance[]>();
      for (const instance of this.instances) {
        const steps = instance.id.split("/");
        const prefixes = steps.map((_, index) => steps.slice(0, index + 1).join("/"));
        for (const name of new Set([...prefixes, ...instance.aliases])) memo(byId, name, () => []).push(instance);
      }
      for (const instance of this.instances) byId.set(instance.id, [instance]);
      this.#byId = byId;
    }
    return this.#byId.get(id) ?? [];
  }

  /**
   * The instances that another means by this target's bare name: those that agree with it on the fields both have.
   * Records of different kinds have different ids, so `id` decides only where it matches or nothing else is shared.
   */
  meantBy(other: Instance): readonly Instance[] {
    if (this.definition.for === undefined) return this.instances;
    const shared = [...this.fieldNames].filter(
      (field) => !unshared.includes(field) && other.family.fieldNames.has(field),
    );
    if (shared.length === 0) {
      const haveIds = ({ fieldNames }: Family) => fieldNames.has("id") || fieldNames.has("item");
      return haveIds(this) && haveIds(other.family) ? this.withId(other.id) : this.instances;
    }
    const signature = ({ fields }: Instance) => canonical(shared.map((field) => fields[field] ?? null));
    const wanted = signature(other);
    const [twin] = this.fieldNames.has("id") && other.family.fieldNames.has("id") ? this.withId(other.id) : [];
    if (twin?.id === other.id && signature(twin) === wanted) return [twin];
    const groups = memo(this.#byFields, canonical(shared), () => {
      const made = new Map<string, Instance[]>();
      for (const instance of this.instances) memo(made, signature(instance), () => []).push(instance);
      return made;
    });
    return groups.get(wanted) ?? [];
  }

  /** Whether another instance reads this target as one value, and not as a list that may happen to have one item. */
  isSingleFor(other: Instance, meant: readonly Instance[]): boolean {
    if (this.definition.for === undefined) return true;
    if (meant.length > 1) return false;
    const covered = [...this.fieldNames].every((field) => other.family.fieldNames.has(field));
    return (covered && this.instances.length > 0) || (this.fieldNames.has("id") && meant[0]?.id === other.id);
  }
}

/** The instances that a selector in `needs`, `wants` or `after` means. Throws a mistake if it names none. */
export function select(
  family: Family,
  id: string | undefined,
  from: Instance | undefined,
  at?: Place,
): readonly Instance[] {
  if (id === undefined) return from ? family.meantBy(from) : family.instances;
  const found = family.withId(id);
  if (found.length > 0) return found;
  const hint =
    family.definition.for === undefined
      ? `Write just ${family.name}.`
      : suggest(
          `${family.name}:${id}`,
          family.instances.map(({ label }) => label),
        );
  throw new Mistake({ message: `${family.name}:${id} is not a target. ${hint}`, at });
}

/** Whether one of these selectors names an instance. */
export const isSelected = (instance: Instance, selectors: readonly string[]): boolean =>
  selectors
    .map(splitSelector)
    .some(
      ([name, id]) => name === instance.name && (id === undefined || instance.family.withId(id).includes(instance)),
    );
