// The functions that expressions can call, and the conversion of values to and from the expression library's.
import { posix } from "node:path";
import { data, wellKnownFunctions } from "@actions/expressions";
import * as Exact from "../model/fraction.ts";
import { canonical, isList, type Json } from "../model/json.ts";
import { inexact, isExact, parseExactly } from "../model/numbers.ts";
import { limits } from "../model/pipeline.ts";
import { operatorNames } from "./operators.ts";

type Callable = (typeof wellKnownFunctions)[string];

/** The library's own numbers keep only 15 decimals when they become text, which makes 0 of 1e-20. */
class ExactNumber extends data.NumberData {
  override coerceString(): string {
    return String(this.value);
  }
}

// The library folds the letter case of keys, so a value that passes through unchanged is handed back as it came.
const converted = new WeakMap<object, data.ExpressionData>();
const originals = new WeakMap<object, Json>();

export function toData(value: Json | undefined): data.ExpressionData {
  if (value === null || value === undefined) return new data.Null();
  if (typeof value === "string") return new data.StringData(value);
  if (typeof value === "number") return new ExactNumber(value);
  if (typeof value === "boolean") return new data.BooleanData(value);
  const known = converted.get(value);
  if (known) return known;
  const made = isList(value) ? new data.Array() : new data.Dictionary();
  for (const [key, item] of Object.entries(value)) {
    if (made instanceof data.Array) made.add(toData(item));
    else made.add(key, toData(item));
  }
  converted.set(value, made);
  originals.set(made, value);
  return made;
}

export function fromData(value: data.ExpressionData): Json {
  if (value instanceof data.Null) return null;
  if (value instanceof data.Array) return originals.get(value) ?? value.values().map(fromData);
  if (!(value instanceof data.Dictionary)) return value.value;
  return originals.get(value) ?? Object.fromEntries(value.pairs().map((pair) => [pair.key, fromData(pair.value)]));
}

const onText = (name: string, change: (text: string) => Json): Callable => ({
  name,
  minArgs: 1,
  maxArgs: 1,
  call: (text) => toData(change(text?.coerceString() ?? "")),
});

function fromJson(text: string): Json {
  try {
    return parseExactly(text);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new Error(`fromJSON was given ${text.trim() ? "text that is not JSON" : "empty text"}`);
  }
}

const withExactNumbers = (callable: Callable): Callable => ({
  ...callable,
  call: (...args) => callable.call(...args.map((arg) => (arg instanceof data.NumberData ? toData(arg.value) : arg))),
});

const shown = (value: data.ExpressionData): string => canonical(fromData(value)).slice(0, 60);

/** What computed numbers were before they were rounded to doubles. The next operation goes on from there. */
const unrounded = new WeakMap<data.ExpressionData, Exact.Fraction>();

/** Text that spells a number counts as one, since that is how `3.10` in a `for` and a variable arrive. */
function fractionIn(value: data.ExpressionData): Exact.Fraction {
  if (value instanceof data.NumberData) return unrounded.get(value) ?? Exact.fractionOf(value.value);
  const text = value instanceof data.StringData ? value.value.trim() : "";
  if (!/^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text))
    throw new Error(`arithmetic needs numbers, but was given ${shown(value)}`);
  if (!isExact(text)) throw new Error(inexact(text).replace(/\. Put it.*/, ""));
  return Exact.fractionOf(Number(text));
}

const onNumbers = (name: string, compute: (...args: Exact.Fraction[]) => Exact.Fraction): Callable => ({
  name,
  minArgs: compute.length,
  maxArgs: compute.length,
  call: (...args) => {
    const exact = compute(...args.map(fractionIn));
    const result = toData(Exact.numberOf(exact));
    unrounded.set(result, exact);
    return result;
  },
});

const variadic = (name: string, minArgs: number, call: Callable["call"]): Callable => ({
  name,
  minArgs,
  maxArgs: 255,
  call,
});

const itemsIn = (args: readonly data.ExpressionData[]): data.ExpressionData[] =>
  args.flatMap((arg) => (arg instanceof data.Array ? arg.values() : arg instanceof data.Null ? [] : [arg]));

const extreme = (name: string, sign: number): Callable =>
  variadic(name, 1, (...args) => {
    const numbers = args.flatMap((arg) => (arg instanceof data.Array ? arg.values() : [arg])).map(fractionIn);
    if (numbers.length === 0) throw new Error(`${name} was given an empty list`);
    return toData(Exact.numberOf(numbers.reduce((best, each) => (Exact.compare(each, best) === sign ? each : best))));
  });

function range(...args: data.ExpressionData[]): data.ExpressionData {
  const [first, last, step = [1n, 1n]] = args.map(fractionIn) as [Exact.Fraction, Exact.Fraction, Exact.Fraction?];
  if (step[0] === 0n) throw new Error("the step of a range cannot be 0");
  const count = Number(Exact.floor(Exact.divide(Exact.subtract(last, first), step))[0]) + 1;
  if (count > limits.instances) throw new Error(`this range has ${count} numbers; the limit is ${limits.instances}`);
  const nth = (_: unknown, index: number) =>
    Exact.numberOf(Exact.add(first, Exact.multiply(step, [BigInt(index), 1n])));
  return toData(Array.from({ length: Math.max(0, count) }, nth));
}

function slice(...[whole = new data.Null(), ...ends]: data.ExpressionData[]): data.ExpressionData {
  const [from, to] = ends.map((end) => Exact.numberOf(fractionIn(end)));
  if (whole instanceof data.Array) return toData(whole.values().slice(from, to).map(fromData));
  return toData([...whole.coerceString()].slice(from, to).join(""));
}

function pick(...[record = new data.Null(), ...names]: data.ExpressionData[]): data.ExpressionData {
  if (record instanceof data.Null) return record;
  if (!(record instanceof data.Dictionary)) throw new Error(`pick needs a mapping, but was given ${shown(record)}`);
  const fields = itemsIn(names).map((name) => name.coerceString());
  return toData(Object.fromEntries(fields.map((name) => [name, fromData(record.get(name) ?? new data.Null())])));
}

/** By name in lower case. */
export const functions: Map<string, Callable> = new Map(
  [
    ...Object.values(wellKnownFunctions).map(withExactNumbers),
    ...[
      onText("fromJSON", fromJson),
      onText("dirname", posix.dirname),
      onText("basename", (path) => posix.basename(path)),
      onText("stem", (path) => posix.parse(path).name),
    ].map(withExactNumbers),
    onNumbers(operatorNames["+"], Exact.add),
    onNumbers(operatorNames["-"], Exact.subtract),
    onNumbers(operatorNames["*"], Exact.multiply),
    onNumbers(operatorNames["/"], Exact.divide),
    onNumbers(operatorNames["%"], Exact.remainder),
    onNumbers(operatorNames["**"], Exact.power),
    onNumbers("abs", Exact.abs),
    onNumbers("floor", Exact.floor),
    onNumbers("ceil", Exact.ceil),
    onNumbers("round", Exact.round),
    onNumbers("sqrt", (value) => Exact.power(value, [1n, 2n])),
    extreme("min", -1),
    extreme("max", 1),
    { name: "range", minArgs: 2, maxArgs: 3, call: range },
    { name: "slice", minArgs: 2, maxArgs: 3, call: slice },
    variadic("pick", 2, pick),
    variadic("concat", 1, (...lists) => toData(itemsIn(lists).map(fromData))),
  ].map((callable) => [callable.name.toLowerCase(), callable]),
);
