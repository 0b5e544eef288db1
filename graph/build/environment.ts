// Tries a target's `setup` on its host, to find programs as the target's script will.

import * as Effect from "effect/Effect";
import { Failed, type HostError, type Stop } from "../model/errors.ts";
import { canonical } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import { firstError } from "../model/script.ts";
import { afterSetup, setupStatusIn, withoutSetupStatus } from "../model/setup.ts";
import { exportsOf, sh } from "../model/shell.ts";
import type { Host, Output } from "../services/host.ts";
import { inheritedVariables } from "../services/local-shell.ts";

/** A `setup` with what it starts from. */
export interface Environment {
  readonly setup: string;
  readonly cwd: string;
  /** The target's own variables. */
  readonly env: Readonly<Record<string, string>>;
  /** The script gets all of the host's variables, and not only the few that any script inherits. */
  readonly isDetached: boolean;
}

/** What tells two environments apart: `setup`, and whatever it can be seen to read. */
export function environmentId({ setup, cwd, env, isDetached }: Environment): string {
  const readsFiles = /(^|[\s;&|(])(source|\.)\s/.test(setup);
  const words = new Set(["PATH", ...setup.split(/\W+/)]);
  const read = Object.entries(env).filter(([name]) => readsFiles || words.has(name));
  return canonical([setup, readsFiles || /\$\{?PWD|\.\//.test(setup) ? cwd : null, read, isDetached]);
}

const setupFailed = "its setup failed";

export const isSetupFailure = (stop: Stop): boolean => stop._tag === "Failed" && stop.reason.startsWith(setupFailed);

/** Runs a short script on a host after `setup`, whose own output is kept only if it fails. */
export function execAfterSetup(
  host: Host,
  { setup, cwd, env, isDetached }: Environment,
  script: string,
): Effect.Effect<Output, HostError> {
  const marker = "setup-has-ended";
  const forgetting = `for name in $(compgen -e); do
    case $name in (${inheritedVariables.join(" | ")}) ;; (*) export -n "$name" ;; esac; done`;
  const program = `exec 21>&1 >&2; ${afterSetup(setup, Object.keys(env))}set +eu; echo ${marker} >&2; exec >&21; ${script}`;
  const running = host.exec(
    `${isDetached ? "" : forgetting}\n${exportsOf(env)}${sh`cd ${cwd} 2>/dev/null; "$BASH" --norc -c ${program}`}`,
  );
  return Effect.flatMap(running, (output) => {
    const [said = "", stderr] = output.stderr.split(`${marker}\n`);
    if (stderr !== undefined) return Effect.succeed({ ...output, stderr });
    const reason = `${setupFailed} on ${host.name} with status ${setupStatusIn(said) ?? output.status}`;
    return new Failed({ reason, detail: firstError(withoutSetupStatus(said)) });
  });
}

const paths = new WeakMap<Host, Map<string, Effect.Effect<string, HostError>>>();

/** The `PATH` after `setup`. A command asks once for each host and environment, unless the answer is a failure. */
export function pathAfterSetup(host: Host, environment: Environment): Effect.Effect<string, HostError> {
  const known = paths.get(host) ?? new Map<string, Effect.Effect<string, HostError>>();
  paths.set(host, known);
  const id = environmentId(environment);
  return memo(known, id, () => {
    const asking = Effect.map(execAfterSetup(host, environment, 'printf %s "$PATH"'), ({ stdout }) => stdout);
    return Effect.runSync(Effect.cached(Effect.tapError(asking, () => Effect.sync(() => known.delete(id)))));
  });
}
