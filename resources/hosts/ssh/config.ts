// Reads the user's ssh configuration.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { codeOf, Mistake, messageOf } from "../../../graph/index.ts";

/** What the user's ssh configuration says of one destination. */
export interface SshConfig {
  /** As `ssh` takes it. */
  readonly destination: string;
  /** An option by its name in lower case; undefined if it is unset. */
  get(option: string): string | undefined;
  /** Every value of an option that may be repeated. */
  all(option: string): readonly string[];
}

export const lastLine = (text: string): string => text.trim().split("\n").at(-1)?.trim() ?? "";

/** The output of one of OpenSSH's programs that makes no connection. Rejects unless it succeeds. */
export const ask = async (program: string, args: readonly string[], seconds = 60): Promise<string> =>
  (await promisify(execFile)(program, args, { timeout: seconds * 1000, killSignal: "SIGKILL" })).stdout;

/** Asks `ssh` itself, which alone knows all of Include, Match and the defaults. Rejects with a mistake. */
export async function readConfig(name: string, address: string): Promise<SshConfig> {
  const destination = /^[^:/]+:\d+$/.test(address) ? `ssh://${address}` : address;
  const text = await ask("ssh", ["-G", "-T", "--", destination]).catch((error) => {
    const cause =
      codeOf(error) === "ENOENT"
        ? "there is no ssh on the PATH. Install the OpenSSH client"
        : messageOf(error).trim().split(/\r?\n/).slice(1, 3).join("; ");
    throw new Mistake({ message: `Cannot read the ssh configuration for ${name} (${address}): ${cause}.` });
  });
  const lines = text.split("\n");
  const all = (option: string) =>
    lines.flatMap((line) => (line.startsWith(`${option} `) ? [line.slice(option.length + 1)] : []));
  return { destination, all, get: (option) => all(option)[0] };
}
