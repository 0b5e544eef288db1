// The names that an instance's expressions can read.

import * as Effect from "effect/Effect";
import { fill, hasExpression } from "../language/template.ts";
import { allOrWorst, attempting, Mistake, messageOf, type Place, type Stop } from "../model/errors.ts";
import { asText, isList, isObject, type Json, type JsonObject } from "../model/json.ts";
import { quoteName } from "../model/patterns.ts";
import type { Definitions } from "../model/pipeline.ts";
import type { Instance } from "./instances.ts";

/** The keys whose values are patterns. There, what an expression reads is quoted, so that a name stays a name. */
const patternKeys = ["inputs", "send", "outputs", "temporary", "fetch"];

/** Text that the user wrote is a pattern if it looks like one beyond doubt. Any other is a name. */
const quoteWritten = (text: string): string => (/\*|^[!?]/.test(text) ? text : quoteName(text));

const quotedCopies = new Map([quoteName, quoteWritten].map((quoting) => [quoting, new WeakMap<object, Json>()]));

function quoted(value: Json, quoting: (text: string) => string): Json {
  if (typeof value === "string") return quoting(value);
  if (value === null || typeof value !== "object") return value;
  const copies = quotedCopies.get(quoting) as WeakMap<object, Json>;
  const copy =
    copies.get(value) ??
    (isList(value)
      ? value.map((item) => quoted(item, quoting))
      : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, quoted(item, quoting)])));
  copies.set(value, copy);
  return copy;
}

/** Whether a `for`, or one of its axes, lists what the user wrote rather than what a glob or a target gave. */
const isWritten = (source: Json | undefined): boolean =>
  isObject(source)
    ? Object.values(source).every(isWritten)
    : isList(source) || /^\$\{\{\s*(params|vars)\./.test(asText(source));

/** Most keys hold a text or a list of texts that needs no evaluating. */
const isLiteral = (value: Json): boolean =>
  typeof value === "string" ? !hasExpression(value) : isList(value) && value.every(isLiteral);

/** The values that a command brings to expressions. */
export interface Caller {
  readonly params: JsonObject;
  readonly env: Readonly<Record<string, string | undefined>>;
}

type Globals = Caller & { readonly pipeline: Definitions };

/** `hosts` as expressions read it. A host goes by its first machine if it has any, and by its other names too. */
const hostRecords = ({ hosts = {} }: Definitions): Json =>
  Object.entries(hosts).map(([name, { machines = [] }]) => {
    const [id = name, ...aliases] = new Set([...machines, name]);
    return { id, name, aliases };
  });

/** Other targets are built only when an expression reaches them. */
export class Scope {
  #read: Map<string, Json> | undefined;

  constructor(
    private readonly target: string,
    private readonly caller: Globals,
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
    if (name === "vars" && this.caller.pipeline.vars) return this.caller.pipeline.vars;
    if (name === "hosts" && !this.caller.pipeline.targets.hosts) return hostRecords(this.caller.pipeline);
    return name === "env" ? (this.caller.env as JsonObject) : this.#read?.get(name);
  };

  readonly #lookupQuoted = (name: string): Json | undefined => {
    const value = this.#lookup(name);
    if (value === undefined) return undefined;
    const source = this.instance?.definition.for;
    const isOwn = name === "params" || name === "env" || value === this.caller.pipeline.vars;
    const isData =
      !isOwn && (this.#read?.has(name) || !isWritten(isObject(source) ? (source[name] ?? source) : source));
    return quoted(value, isData ? quoteName : quoteWritten);
  };

  #fill(value: Json, key: string, missing: Set<string>, isPattern = patternKeys.includes(key)): Json {
    try {
      return fill(value, isPattern ? this.#lookupQuoted : this.#lookup, missing);
    } catch (error) {
      throw new Mistake({ message: `cannot evaluate this: ${messageOf(error)}`, at: ["targets", this.target, key] });
    }
  }

  /** Gives a name a value for what is evaluated from now on. */
  bind(name: string, value: Json): void {
    this.#read ??= new Map();
    this.#read.set(name, value);
  }

  /** The value under a key of the target, or undefined if it takes another target to tell. Throws a mistake. */
  now(value: Json, key: string): Json | undefined {
    if (isLiteral(value)) return value;
    const missing = new Set<string>();
    const filled = this.#fill(value, key, missing);
    return missing.size === 0 ? filled : undefined;
  }

  /** A value that has been evaluated before, this time as a pattern. */
  asPattern(value: Json, key: string): string {
    return asText(this.#fill(value, key, new Set(), true));
  }

  evaluate(value: Json, key: string): Effect.Effect<Json, Stop> {
    if (isLiteral(value)) return Effect.succeed(value);
    const missing = new Set<string>();
    return Effect.flatMap(
      attempting(() => this.#fill(value, key, missing)),
      (filled) => {
        if (missing.size === 0) return Effect.succeed(filled);
        const reading = [...missing].map((name) =>
          Effect.map(this.fetch(name, ["targets", this.target, key]), (found) => this.bind(name, found)),
        );
        return Effect.flatMap(allOrWorst(reading), () => this.evaluate(value, key));
      },
    );
  }
}

const noTargets = () => Effect.die("this scope reads no targets");

/** A scope in which other targets are never known. */
export const staticScope = (caller: Globals, name: string, instance?: Instance): Scope =>
  new Scope(name, caller, instance, noTargets);
