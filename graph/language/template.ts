import { posix } from "node:path";
import { ContextAccess, type Expr, FunctionCall, IndexAccess, Literal, Star } from "@actions/expressions/ast";
import * as data from "@actions/expressions/data/index";
import { Evaluator } from "@actions/expressions/evaluator";
import { wellKnownFunctions } from "@actions/expressions/funcs";
import { Lexer, TokenType } from "@actions/expressions/lexer";
import { Parser } from "@actions/expressions/parser";
import { asText, isList, isObject, type Json } from "../json.ts";
import { suggest } from "../suggest.ts";

/** Literal text and `${{ }}` expressions, in order. */
export type Template = readonly (string | Expr)[];

/** What a name stands for, or undefined if that is not known yet. */
export type Lookup = (name: string) => Json | undefined;

export const hasExpression = (text: string): boolean => text.includes("${{");

const onPath = (name: string, change: (path: string) => string) =>
  [
    name,
    {
      name,
      minArgs: 1,
      maxArgs: 1,
      call: (path?: data.ExpressionData) => new data.StringData(change(path?.coerceString() ?? "")),
    },
  ] as const;

const pathFunctions = new Map<string, ReturnType<typeof onPath>[1]>([
  onPath("dirname", posix.dirname),
  onPath("basename", (path) => posix.basename(path)),
  onPath("stem", (path) => posix.parse(path).name),
]);

function parseExpression(source: string): Expr {
  const { tokens } = new Lexer(source).lex();
  const functions = [...Object.keys(wellKnownFunctions), ...pathFunctions.keys()];
  const names: string[] = [];
  for (const [index, { type, lexeme }] of tokens.entries()) {
    if (type !== TokenType.IDENTIFIER) continue;
    if (tokens[index + 1]?.type !== TokenType.LEFT_PAREN) names.push(lexeme);
    else if (!functions.includes(lexeme.toLowerCase())) {
      throw new Error(`${lexeme} is not a function. ${suggest(lexeme, functions)}`);
    }
  }
  const expression = new Parser(tokens, names, [...pathFunctions.values()]).parse();
  if (!expression) throw new Error("the expression is empty");
  return expression;
}

const parsed = new Map<string, Template>();

/** Throws if an expression is malformed. */
export function parseTemplate(text: string): Template {
  const known = parsed.get(text);
  if (known) return known;
  const parts: (string | Expr)[] = [];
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
export function pathOf(expression: Expr): string[] | null {
  if (expression instanceof ContextAccess) return [expression.name.lexeme];
  if (!(expression instanceof IndexAccess)) return null;
  const { index } = expression;
  const step = index instanceof Star ? "*" : index instanceof Literal ? index.literal.coerceString() : null;
  const base = step === null ? null : pathOf(expression.expr);
  return base && [...base, step as string];
}

/** Every name that a template may read, with the fields taken from it. */
export function referencesIn(template: Template): string[][] {
  const walk = (node: Expr): string[][] => {
    const path = pathOf(node);
    if (path) return [path];
    const children = node instanceof FunctionCall ? node.args : Object.values(node).flat();
    return children.filter((child) => typeof child?.accept === "function").flatMap(walk);
  };
  return template.flatMap((part) => (typeof part === "string" ? [] : walk(part)));
}

// The library folds the letter case of keys, so a value that passes through unchanged is handed back as it came.
const converted = new WeakMap<object, data.ExpressionData>();
const originals = new WeakMap<object, Json>();

function toData(value: Json | undefined): data.ExpressionData {
  if (value === null || value === undefined) return new data.Null();
  if (typeof value === "string") return new data.StringData(value);
  if (typeof value === "number") return new data.NumberData(value);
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

function evaluate(expression: Expr, lookup: Lookup, missing: Set<string>): Json {
  // Only the first unknown name is certain to be needed: what follows may hang on it.
  let unknown: string | undefined;
  const get = (name: string) => {
    const value = unknown === undefined ? lookup(name) : null;
    if (value === undefined) unknown = name;
    return toData(value);
  };
  try {
    return fromData(new Evaluator(expression, { get } as data.Dictionary, pathFunctions).evaluate());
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
