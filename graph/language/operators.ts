// Rewrites the arithmetic in an expression as calls, since GitHub's expressions have no such operators.

import { limits } from "../model/pipeline.ts";

/** The function behind each operator. */
export const operatorNames = {
  "+": "_add",
  "-": "_subtract",
  "*": "_multiply",
  "/": "_divide",
  "%": "_remainder",
  "**": "_power",
} as const;

type Operator = keyof typeof operatorNames;

// A name takes in every `-` that follows it, and a `*` after `.` or `[` is a wildcard.
const token =
  /\s*(?:'(?:[^']|'')*'|[a-z_][\w-]*|0[xo]\w+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[.[]\s*\*|\*\*|&&|\|\||[<>=!]=|\S)/gi;
const separator = /^(,|&&|\|\||[<>=!]=|[<>])$/;

/** `a + b * 2` as `_add(a, _multiply(b, 2))`. Throws if an operator lacks an operand; other faults are left in. */
export function withoutOperators(source: string): string {
  if (!/[-+*/%]/.test(source)) return source;
  const tokens = source.match(token) ?? [];
  let [at, depth] = [0, 0];
  const next = () => tokens[at]?.trim() ?? "";
  const take = () => tokens[at++] ?? "";
  const isClosing = () => ["", ")", "]"].includes(next());
  const nested = (parse: () => string): string => {
    if (++depth > limits.depth) throw new Error(`it is nested more than ${limits.depth} deep`);
    const text = parse();
    depth--;
    return text;
  };
  const call = (operator: string, left: string, right: string): string => {
    if (!left || !right) throw new Error(`${operator} needs a number on each side`);
    return ` ${operatorNames[operator as Operator]}(${left},${right})`;
  };
  const operand = (): string => {
    let text = "";
    while (!isClosing() && !separator.test(next()) && !Object.hasOwn(operatorNames, next())) {
      const opens = /^[([]/.test(next());
      text += take() + (opens ? nested(sequence) + take() : "");
    }
    return text;
  };
  const unary = (): string => {
    if (next() === "!") return take() + nested(unary);
    if (next() === "-" || next() === "+") {
      const [sign, value] = [take().trim(), nested(unary)];
      return /^[\d.]/.test(value) ? ` ${sign}${value}` : call(sign, "0", value);
    }
    const base = operand();
    return next() === "**" ? call(take().trim(), base, nested(unary)) : base;
  };
  const chain = (operators: readonly string[], part: () => string) => (): string => {
    let text = part();
    while (operators.includes(next())) text = call(take().trim(), text, part());
    return text;
  };
  const sum = chain(["+", "-"], chain(["*", "/", "%"], unary));
  function sequence(): string {
    let text = sum();
    while (!isClosing()) text += take() + sum();
    return text;
  }
  return sequence() + tokens.slice(at).join("");
}
