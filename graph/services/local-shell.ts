// Runs scripts that end with this command.

import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { Failed } from "../model/errors.ts";

export interface ShellCommand {
  readonly script: string;
  readonly dir: string;
  /** Besides the caller's `inheritedVariables`. */
  readonly env: Readonly<Record<string, string>>;
  /** The file that gets both output streams. Its directory exists. */
  readonly log: string;
}

/** All that a script sees of the caller's environment. */
export const inheritedVariables: readonly string[] = ["PATH", "HOME", "USER", "TMPDIR", "LANG", "TERM"];

export class LocalShell extends Context.Tag("LocalShell")<
  LocalShell,
  {
    /**
     * Runs bash with `errexit` and `pipefail`, and gives its status (128 and the number, for a signal). Interruption,
     * or the death of this process, ends the script and all that it started.
     */
    run(command: ShellCommand): Effect.Effect<number, Failed>;
  }
>() {}
