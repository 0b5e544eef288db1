// Parses and evaluates the `${{ }}` expressions in a pipeline's text.
import { posix } from "node:path";
import { data, Evaluator, type Expr, Lexer, Parser, wellKnownFunctions } from "@actions/expressions";
import { asText, isList, isObject, type Json } from "../model/json.ts";
import { inexact, isExact, parseExactly } from "../model/numbers.ts";
import { suggest } from "../model/suggest.ts";

interface Expression {
  readonly tree: Expr;
  /** Every name that it may read, with the fields taken from it. */
  readonly references: readonly string[][];
  /** Whether it is one reference and nothing more. */
  readonly isReference: boolean;
}

/** Literal text and `${{ }}` expressions, in order. */
export type Template = readonly (string | Expression)[];

type Token = ReturnType<Lexer["lex"]>["tokens"][number];
type Callable = (typeof wellKnownFunctions)[string];

/** What a name stands for, or undefined if that is not known yet. */
export type Lookup = (name: string) => Json | undefined;

export const hasExpression = (text: string): boolean => text.includes("${{");

/** The library's own numbers keep only 15 decimals when they become text, which makes 0 of 1e-20. */
class ExactNumber extends data.NumberData {
  override coerceString(): string {
    return String(this.value);
  }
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

const functions = new Map(
  [
    ...Object.values(wellKnownFunctions),
    onText("fromJSON", fromJson),
    onText("dirname", posix.dirname),
    onText("basename", (path) => posix.basename(path)),
    onText("stem", (path) => posix.parse(path).name),
  ].map((callable) => [callable.name.toLowerCase(), withExactNumbers(callable)]),
);

/** The steps of the `a.b['c'].*` that starts at a token, and the index of the token after it. */
function referenceAt(tokens: readonly Token[], start: number): { path: string[]; end: number } {
  const path = [tokens[start]?.lexeme ?? ""];
  for (let end = start + 1; ; ) {
    const [open, step, close] = tokens.slice(end, end + 3);
    const index = step?.lexeme === "*" ? "*" : step?.value;
    if (open?.lexeme === "." && step) {
      path.push(step.lexeme);
      end += 2;
    } else if (open?.lexeme === "[" && close?.lexeme === "]" && index !== undefined) {
      path.push(String(index));
      end += 3;
    } else return { path, end };
  }
}

function parseExpression(source: string): Expression {
  const { tokens } = new Lexer(source).lex();
  const references: string[][] = [];
  let isReference = false;
  for (const [index, { lexeme, value }] of tokens.entries()) {
    if (typeof value === "number" && !isExact(lexeme, value)) throw new Error(inexact(lexeme));
    if (!/^(?!(true|false|null)$)[A-Za-z_]/.test(lexeme) || tokens[index - 1]?.lexeme === ".") continue;
    if (tokens[index + 1]?.lexeme !== "(") {
      const { path, end } = referenceAt(tokens, index);
      references.push(path);
      // The last token only marks the end.
      isReference ||= index === 0 && end === tokens.length - 1;
    } else if (!functions.has(lexeme.toLowerCase())) {
      throw new Error(`${lexeme} is not a function. ${suggest(lexeme, [...functions.keys()])}`);
    }
  }
  const names = references.flatMap((path) => path.slice(0, 1));
  const tree = new Parser(tokens, names, [...functions.values()]).parse();
  if (!tree) throw new Error("the expression is empty");
  return { tree, references, isReference };
}

const parsed = new Map<string, Template>();

/** Throws if an expression is malformed. */
export function parseTemplate(text: string): Template {
  const known = parsed.get(text);
  if (known) return known;
  const parts: (string | Expression)[] = [];
  let done = 0;
  for (let open = text.indexOf("${{"); open >= 0; open = text.indexOf("${{", done)) {
    let close = open + 3;
    for (let quoted = false; quoted || !text.startsWith("}}", close); close++) {
      if (close >= text.length) throw new Error("${{ is never closed. End the expression with }}");
      if (text[close] === "'") quoted = !quoted;
    }
    if (open > done) parts.push(text.slice(done, open));
    parts.push(parseExpression(text.slice(open + 3, close)));
    done = close + 2;
  }
  if (done < text.length) parts.push(text.slice(done));
  parsed.set(text, parts);
  return parts;
}

/** `a.b.*.c` as its steps, if the expression is nothing more. */
export const pathOf = ({ references, isReference }: Expression): string[] | null =>
  (isReference && references[0]) || null;

/** Every name that a template may read, with the fields taken from it. */
export const referencesIn = (template: Template): string[][] =>
  template.flatMap((part) => (typeof part === "string" ? [] : part.references));

// The library folds the letter case of keys, so a value that passes through unchanged is handed back as it came.
const converted = new WeakMap<object, data.ExpressionData>();
const originals = new WeakMap<object, Json>();

function toData(value: Json | undefined): data.ExpressionData {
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

function fromData(value: data.ExpressionData): Json {
  if (value instanceof data.Null) return null;
  if (value instanceof data.Array) return originals.get(value) ?? value.values().map(fromData);
  if (!(value instanceof data.Dictionary)) return value.value;
  return originals.get(value) ?? Object.fromEntries(value.pairs().map((pair) => [pair.key, fromData(pair.value)]));
}

function evaluate({ tree }: Expression, lookup: Lookup, missing: Set<string>): Json {
  // Only the first unknown name is certain to be needed: what follows may hang on it.
  let unknown: string | undefined;
  const get = (name: string) => {
    const value = unknown === undefined ? lookup(name) : null;
    if (value === undefined) unknown = name;
    return toData(value);
  };
  try {
    return fromData(new Evaluator(tree, { get } as data.Dictionary, functions).evaluate());
  } catch (error) {
    if (unknown === undefined) throw error;
    return null;
  } finally {
    if (unknown !== undefined) missing.add(unknown);
  }
}

/**
 * Replaces the expressions in a value, however deep. A string that is one expression takes that expression's type.
 * Names that are not known yet are added to `missing`, and the result is then of no use.
 */
export function fill(value: Json, lookup: Lookup, missing: Set<string>): Json {
  if (isList(value)) return value.map((item) => fill(item, lookup, missing));
  if (isObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item, lookup, missing)]));
  }
  if (typeof value !== "string" || !hasExpression(value)) return value;
  const parts = parseTemplate(value).map((part) => (typeof part === "string" ? part : evaluate(part, lookup, missing)));
  return parts.length === 1 ? (parts[0] as Json) : parts.map(asText).join("");
}

/** `if` and `always` may leave out the `${{ }}`. */
export const asCondition = (written: string | boolean): string | boolean =>
  typeof written === "string" && !hasExpression(written) ? `\${{ ${written} }}` : written;

/** Calls back with each string in a value and the way to it. */
export function eachString(
  value: Json | undefined,
  visit: (text: string, place: (string | number)[]) => void,
  place: (string | number)[] = [],
): void {
  if (typeof value === "string") visit(value, place);
  else if (isList(value)) for (const [index, item] of value.entries()) eachString(item, visit, [...place, index]);
  else if (isObject(value)) for (const [key, item] of Object.entries(value)) eachString(item, visit, [...place, key]);
}
