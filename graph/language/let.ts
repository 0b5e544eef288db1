// Writes out the names that a target's `let` defines, wherever its expressions use them.

import { asText, isList, isObject, type Json, type JsonObject } from "../model/json.ts";

/** An expression between its braces, which may hold `}}` in quotes. */
const expression = /\$\{\{((?:'[^']*'|[^'])*?)\}\}/g;

/** Only the last of these alternatives is a name: the others are text, a field, a number and a function. */
const token = /'[^']*'|\.\s*[\w-]+|\d[\w.]*|[A-Za-z_][\w-]*\s*\(|([A-Za-z_][\w-]*)/g;

const longest = 20_000;

const quoted = (text: string): string => `'${text.replaceAll("'", "''")}'`;

/** A value of `let` as a part of an expression. */
function asOperand(value: Json): string {
  if (typeof value !== "string") return JSON.stringify(value);
  // Text and expressions take turns.
  const parts = value.split(expression);
  if (parts.length === 1) return quoted(value);
  const inner = parts.filter((_, index) => index % 2 === 1).map((part) => part.trim());
  if (parts.length === 3 && !parts[0] && !parts[2]) return /^[\w.-]+$/.test(inner.join()) ? inner.join() : `(${inner})`;
  const pattern = parts.map((part, index) => (index % 2 ? `{${(index - 1) / 2}}` : part.replace(/[{}]/g, "$&$&")));
  return `format(${quoted(pattern.join(""))}, ${inner.join(", ")})`;
}

function inText(text: string, names: JsonObject): string {
  const writeOut = (word: string, name: string | undefined): string => {
    if (name === undefined || !Object.hasOwn(names, name)) return word;
    // Within its own definition, a name means what it would without `let`.
    const { [name]: value = null, ...others } = names;
    const operand = asOperand(typeof value === "string" ? inText(value, others) : value);
    if (operand.length > longest) throw new Error(`written out, ${name} has over ${longest} characters. Shorten it.`);
    return operand;
  };
  return text.replace(expression, (_, inner) => `\${{${asText(inner).replace(token, writeOut)}}}`);
}

/** Throws if a name grows too long. */
export function withNames(value: Json, names: JsonObject): Json {
  if (typeof value === "string") return inText(value, names);
  if (isList(value)) return value.map((item) => withNames(item, names));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withNames(item, names)]));
}
