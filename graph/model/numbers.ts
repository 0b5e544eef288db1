// Tells which written numbers a double keeps, and reads JSON without rounding any.
import type { Json } from "./json.ts";

/** Much deeper JSON would overflow the stack of the code that hashes and copies it. */
const deepestJson = 200;

const significantDigits = (decimal: string): string => {
  const digits = decimal.replace(/e.*|\D/gi, "").replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return digits.slice(0, end);
};

/**
 * Whether reading a number as a double loses nothing. An integer must print again with the same digits. A fraction may
 * also be a double that was printed at length, as `%.17g` prints 0.1 as 0.10000000000000001, and `%.18e` with 19 digits.
 */
export function isExact(spelling: string, value: number = Number(spelling)): boolean {
  if (!Number.isFinite(value)) return false;
  const size = Math.abs(value);
  if (/^[-+]?\d+$/.test(spelling))
    return Number.isSafeInteger(size) || String(size) === spelling.replace(/^[-+]?0*/, "");
  if (!/^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(spelling)) return size <= Number.MAX_SAFE_INTEGER;
  const digits = significantDigits(spelling);
  if (digits === significantDigits(String(size))) return true;
  if (digits.length > (/e/i.test(spelling) ? 19 : 17)) return false;
  // At a tie, C rounds to the even digit and JavaScript upwards.
  const isTie = significantDigits(size.toPrecision(100)) === `${digits}5`;
  return isTie || digits === significantDigits(size.toPrecision(digits.length));
}

/** The cause and the cure, for a number that is not exact. */
export const inexact = (spelling: string): string =>
  `the number ${spelling.length > 40 ? `${spelling.slice(0, 40)}…` : spelling} cannot be kept exactly. Put it in quotes`;

/** `JSON.parse`, which also throws a `RangeError` with a cure if it would round a number or the nesting is too deep. */
export function parseExactly(text: string): Json {
  const value = JSON.parse(text);
  let [depth, quoted] = [0, false];
  // Escapes, quotes, brackets, and the numbers that have an exponent or more than the 15 digits that are always safe.
  for (const [token] of text.matchAll(/\\.|["[\]{}]|(?<![\d.])-?(?:[\d.]+[eE][-+]?\d+|[\d.]{16}[\d.]*)/g)) {
    if (token === '"') quoted = !quoted;
    else if (quoted) continue;
    else if (token === "]" || token === "}") depth--;
    else if (token === "[" || token === "{") depth++;
    else if (!isExact(token)) throw new RangeError(inexact(token));
    if (depth > deepestJson) throw new RangeError(`the JSON is nested more than ${deepestJson} deep. Flatten it`);
  }
  return value;
}
