// Parses and evaluates the `${{ }}` expressions in a pipeline's text.
import { type data, Evaluator, type Expr, Lexer, Parser } from "@actions/expressions";
import { asText, isList, isObject, type Json } from "../model/json.ts";
import { inexact, isExact } from "../model/numbers.ts";
import { suggest } from "../model/suggest.ts";
import { fromData, functions, toData } from "./functions.ts";
import { withoutOperators } from "./operators.ts";

interface Expression {
  readonly tree: Expr;
  /** Every name that it may read, with the fields taken from it. */
  readonly references: readonly string[][];
  /** Whether it is one reference and nothing more. */
  readonly isReference: boolean;
  /** Whether it is a `pick` of names that are written out, and nothing more. */
  readonly isPick: boolean;
}

/** Literal text and `${{ }}` expressions, in order. */
export type Template = readonly (string | Expression)[];

type Token = ReturnType<Lexer["lex"]>["tokens"][number];

/** What a name stands for, or undefined if that is not known yet. */
export type Lookup = (name: string) => Json | undefined;

export const hasExpression = (text: string): boolean => text.includes("${{");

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

/** The texts in the `, 'a', 'b')` that starts at a token. None if anything else stands there. */
function namesAt(tokens: readonly Token[], start: number): string[] {
  const names: string[] = [];
  let at = start;
  for (; tokens[at]?.lexeme === "," && tokens[at + 1]?.lexeme[0] === "'"; at += 2)
    names.push(String(tokens[at + 1]?.value));
  return tokens[at]?.lexeme === ")" ? names : [];
}

function parseExpression(source: string): Expression {
  const { tokens } = new Lexer(withoutOperators(source)).lex();
  const references: string[][] = [];
  let [isReference, isPick] = [false, false];
  for (const [index, { lexeme, value }] of tokens.entries()) {
    if (typeof value === "number" && !isExact(lexeme, value)) throw new Error(inexact(lexeme));
    if (!/^(?!(true|false|null)$)[A-Za-z_]/.test(lexeme) || tokens[index - 1]?.lexeme === ".") continue;
    if (tokens[index + 1]?.lexeme !== "(") {
      const { path, end } = referenceAt(tokens, index);
      const isPicked = tokens[index - 1]?.lexeme === "(" && tokens[index - 2]?.lexeme.toLowerCase() === "pick";
      const picked = isPicked ? namesAt(tokens, end) : [];
      references.push(...(picked.length > 0 ? picked.map((name) => [...path, name]) : [path]));
      isPick ||= index === 2 && picked.length > 0 && end + 2 * picked.length === tokens.length - 2;
      // The last token only marks the end.
      isReference ||= index === 0 && end === tokens.length - 1;
    } else if (!functions.has(lexeme.toLowerCase())) {
      throw new Error(
        `${lexeme} is not a function. ${suggest(
          lexeme,
          [...functions.keys()].filter((name) => name[0] !== "_"),
        )}`,
      );
    }
  }
  const names = references.flatMap((path) => path.slice(0, 1));
  const tree = new Parser(tokens, names, [...functions.values()]).parse();
  if (!tree) throw new Error("the expression is empty");
  return { tree, references, isReference, isPick };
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

/** `${{ pick(params, 'a') }}` written out as `{ a: ${{ params['a'] }} }`, or null if the text is anything else. */
export function pickedBy(text: string): Readonly<Record<string, string>> | null {
  const [only, ...more] = parseTemplate(text.trim());
  if (typeof only !== "object" || !only.isPick || more.length > 0) return null;
  const step = (name: string) => `['${name.replaceAll("'", "''")}']`;
  return Object.fromEntries(
    only.references.map(([first, ...steps]) => [steps.at(-1), `\${{ ${first}${steps.map(step).join("")} }}`]),
  );
}

/** The cure for a name such as `ranks-1`, if what stands before a hyphen in it is a name too. */
export const subtractionHint = (name: string, isName: (start: string) => boolean): string | undefined =>
  name.includes("-") && isName(name.slice(0, name.lastIndexOf("-")))
    ? `To subtract, put spaces around the sign: ${name.replace(/-(?=[^-]*$)/, " - ")}`
    : undefined;

/** A missing field reads as null, so `row.ranks-1` would otherwise pass unnoticed. */
function insistNoSubtraction(path: readonly string[], lookup: Lookup): void {
  const last = path.at(-1) ?? "";
  if (path.length < 2 || !/-\d+$/.test(last)) return;
  const step = (value: Json | undefined, name: string) => (isObject(value) ? value[name] : undefined);
  const record = path.slice(1, -1).reduce(step, lookup(path[0] ?? ""));
  const hint = subtractionHint(last, (start) => typeof step(record, start) === "number");
  if (hint && step(record, last) === undefined) throw new Error(`there is no field ${last}. ${hint}`);
}

function evaluate({ tree, references }: Expression, lookup: Lookup, missing: Set<string>): Json {
  for (const path of references) insistNoSubtraction(path, lookup);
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
