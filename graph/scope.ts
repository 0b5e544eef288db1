import * as Effect from "effect/Effect";
import { allOrWorst, attempting, Mistake, messageOf, type Place, type Stop } from "./errors.ts";
import type { Instance } from "./instances.ts";
import type { Json, JsonObject } from "./json.ts";
import { fill } from "./language/template.ts";
import type { Request } from "./run.ts";

/** The names that one instance's expressions can read. Other targets are built only when an expression reaches them. */
export class Scope {
  #read: Map<string, Json> | undefined;

  constructor(
    private readonly target: string,
    private readonly caller: Pick<Request, "params" | "env">,
    private readonly instance: Instance | undefined,
    private readonly fetch: (name: string, at: Place) => Effect.Effect<Json, Stop>,
  ) {}

  readonly #lookup = (name: string): Json | undefined => {
    const { instance } = this;
    if (instance?.definition.for !== undefined) {
      if (instance.family.fieldNames.has(name)) return instance.fields[name] ?? null;
      if (name === "item") return instance.item;
      if (name === "id") return instance.id;
    }
    if (name === "params") return this.caller.params;
    return name === "env" ? (this.caller.env as JsonObject) : this.#read?.get(name);
  };

  #fill(value: Json, key: string, missing: Set<string>): Json {
    try {
      return fill(value, this.#lookup, missing);
    } catch (error) {
      throw new Mistake({ message: `cannot evaluate this: ${messageOf(error)}`, at: ["targets", this.target, key] });
    }
  }

  /** The value under a key of the target, or undefined if it takes another target to tell. Throws a mistake. */
  now(value: Json, key: string): Json | undefined {
    const missing = new Set<string>();
    const filled = this.#fill(value, key, missing);
    return missing.size === 0 ? filled : undefined;
  }

  evaluate(value: Json, key: string): Effect.Effect<Json, Stop> {
    const missing = new Set<string>();
    return Effect.flatMap(
      attempting(() => this.#fill(value, key, missing)),
      (filled) => {
        if (missing.size === 0) return Effect.succeed(filled);
        const reading = [...missing].map((name) =>
          Effect.map(this.fetch(name, ["targets", this.target, key]), (found) => {
            this.#read ??= new Map();
            this.#read.set(name, found);
          }),
        );
        return Effect.flatMap(allOrWorst(reading), () => this.evaluate(value, key));
      },
    );
  }
}

const noTargets = () => Effect.die("this scope reads no targets");

/** A scope in which other targets are never known. */
export const staticScope = (caller: Pick<Request, "params" | "env">, name: string, instance?: Instance): Scope =>
  new Scope(name, caller, instance, noTargets);
