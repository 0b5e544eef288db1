// JSON values, their canonical text, and their hashes.

import { hash } from "node:crypto";

export type Json = null | boolean | number | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json };

export const isList = (value: unknown): value is readonly Json[] => Array.isArray(value);
export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * An object for keys that are data, such as paths. V8 would give an ordinary one a new hidden class for each new key,
 * which costs more than a look at a file.
 */
export const dictionary = <A = string>(...parts: (Readonly<Record<string, A>> | undefined)[]): Record<string, A> =>
  Object.assign(Object.create(null), ...parts);

/** By UTF-16 code unit, so that no locale has a say. */
export const byText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

/** JSON text that does not depend on the order in which keys were written. */
export function canonical(value: unknown): string {
  if (isList(value)) return `[${value.map(canonical).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value) ?? "null";
  let text = "";
  for (const key of Object.keys(value).sort())
    if (value[key] !== undefined) text += `${text && ","}${JSON.stringify(key)}:${canonical(value[key])}`;
  return `{${text}}`;
}

export const sha256 = (data: string | Uint8Array): string => hash("sha256", data, "hex");

/** A value as a script or a person would see it: text as it is, nothing for null, JSON for the rest. */
export const asText = (value: Json | undefined): string =>
  value === null || value === undefined ? "" : typeof value === "string" ? value : JSON.stringify(value);

/** A list of texts from a value in which lists may nest and nulls stand for nothing. */
export function textsIn(value: Json | undefined, texts: string[] = []): string[] {
  if (isList(value)) for (const item of value) textsIn(item, texts);
  else if (value !== null && value !== undefined && value !== "") texts.push(asText(value));
  return texts;
}

/** One of our own files. Null if it is missing, torn, or of none of these formats. */
export function parseStored<Stored extends { readonly format: number }>(
  text: string | null,
  ...formats: Stored["format"][]
): Stored | null {
  try {
    const stored = text === null ? null : JSON.parse(text);
    return formats.includes(stored?.format) ? stored : null;
  } catch {
    return null;
  }
}
