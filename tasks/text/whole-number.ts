// Parses a flag whose value is a whole number.
import { InvalidArgumentError } from "commander";

/** Throws commander's error for anything but digits. */
export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Give a whole number, 0 or more.");
  return Number(text);
}
