// Writes HTML in which whatever is not known to be markup is escaped.
import { stripVTControlCharacters } from "node:util";
import { sha256 } from "../../graph/index.ts";

/** Text that is already markup. */
export class Html {
  constructor(readonly markup: string) {}
}

export type Content = Html | string | number | false | null | undefined | readonly Content[];

/** Text without a terminal's escape sequences, other control characters, or those that reverse the reading order. */
export const printable = (text: string): string =>
  stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, "\ufffd");

function markupOf(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (typeof content === "string") return printable(content).replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
  if (typeof content === "number") return String(content);
  return content ? content.map(markupOf).join("") : "";
}

/** A value may stand in an element or in a quoted attribute. Line breaks in the template itself are dropped. */
export const html = (template: TemplateStringsArray, ...values: readonly Content[]): Html =>
  new Html(template.map((part, index) => part.replace(/\n\s*/g, "") + markupOf(values[index])).join(""));

/** An element's id for any name. */
export const idOf = (name: string): string => `i${sha256(name).slice(0, 12)}`;

export const count = (number: number, noun: string): string =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** A text cut in the middle, since names often differ only at their ends. */
export function shortened(text: string, most: number): string {
  const letters = [...printable(text).replace(/\s/g, " ")];
  const half = Math.floor((most - 1) / 2);
  return (letters.length > most ? [...letters.slice(0, half), "…", ...letters.slice(-half)] : letters).join("");
}
