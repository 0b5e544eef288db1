// Checks what a script wrote to `$VALUE`, and turns it into the target's value.
import { Failed, messageOf } from "./errors.ts";
import type { Json } from "./json.ts";
import { parseExactly } from "./numbers.ts";
import { removedValue, type Secrets, secretFinder } from "./secrets.ts";

const largestValue = 16 * 2 ** 20;

/** Throws a failure if a value file is too large. Call it before reading the file. */
export function checkValueSize(bytes: number, log: string | undefined): void {
  if (bytes <= largestValue) return;
  const reason = `its value is over ${largestValue / 2 ** 20} MiB. Write large results to an output file`;
  throw new Failed({ reason, log });
}

/** What a script left in `$VALUE`. Throws a failure unless that is JSON, free of secrets, and can be kept exactly. */
export function parseValue(text: string | null, secrets: Secrets, log: string | undefined): Json {
  if (text === null) return null;
  checkValueSize(Buffer.byteLength(text), log);
  const json = text.trim();
  if (json === "") return null;
  const refuse = (reason: string) => new Failed({ reason, log });
  if (json === removedValue || secretFinder(secrets)(text)) {
    throw refuse("its value holds a variable from pass-env, which would then be stored on disk. Leave the secret out");
  }
  try {
    return parseExactly(json);
  } catch (error) {
    if (error instanceof RangeError) throw refuse(`in its value, ${messageOf(error)}`);
    throw refuse(`what it wrote to $VALUE is not JSON: ${json.slice(0, 60).split("\n")[0]}. Put text in double quotes`);
  }
}
