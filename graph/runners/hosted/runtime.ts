// Calls the functions of `runtime.sh` on a host.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import { Failed, type HostError } from "../../model/errors.ts";
import { logWindow } from "../../model/script.ts";
import { exportsOf, sh } from "../../model/shell.ts";
import type { Host } from "../../services/host.ts";
import { type Lock, namesOf } from "../../services/target.ts";
import source from "./runtime.sh";

/** The functions of `runtime.sh`, to put before a script that calls them. */
export const runtime: string = source.replace(/^\s*(#.*\n|\n)?/gm, "").replace(/^#.*\n/gm, "");

/** What is needed of a host to run steps on it. */
export type Shell = Pick<Host, "name" | "exec">;

/** The output of a script that must succeed. */
export const shell = (host: Shell, script: string, functions?: string): Effect.Effect<string, HostError> =>
  Effect.flatMap(host.exec(script, functions), ({ status, stdout, stderr }) =>
    status === 0
      ? Effect.succeed(stdout.trimEnd())
      : Effect.fail(
          new Failed({ reason: `on ${host.name}: ${stderr.trim().split("\n").at(-1) || `status ${status}`}` }),
        ),
  );

/** The same, with the functions of `runtime.sh` at hand. */
export const call = (host: Shell, script: string): Effect.Effect<string, HostError> => shell(host, script, runtime);

export type StepState =
  | { readonly is: "absent" }
  | { readonly is: "running"; readonly waitingFor: string }
  | { readonly is: "ended"; readonly status: number; readonly stopped: string }
  | { readonly is: "lost" };

export const probe = (host: Shell, step: string): Effect.Effect<StepState, HostError> =>
  Effect.map(call(host, sh`probe ${step}`), (line): StepState => {
    const [word, ...rest] = line.split(" ");
    if (word === "running") return { is: "running", waitingFor: rest.join(" ") };
    if (word === "lost") return { is: "lost" };
    if (word !== "exit") return { is: "absent" };
    return { is: "ended", status: Number(rest[0]), stopped: rest.slice(1).join(" ") };
  });

/** Asks a step to end. Its own heartbeat does the killing, so this works from any login node. */
export const requestStop = (host: Shell, step: string, reason: string): Effect.Effect<void, HostError> =>
  Effect.asVoid(call(host, sh`[ -e ${step}/exit ] || [ ! -d ${step} ] || create_once ${step}/stop ${reason} || true`));

export interface StepSettings {
  /** The step's directory. */
  readonly step: string;
  /** How others who wait for it name it. */
  readonly who: string;
  readonly script: string;
  readonly cwd: string;
  readonly env?: Readonly<Record<string, string>> | undefined;
  /** Where its output goes, if not to `log` in its directory. */
  readonly log?: string | undefined;
  /** Their names are paths, as `lockPath` gives them. */
  readonly locks?: readonly Lock[] | undefined;
  readonly limit?: { readonly seconds: number; readonly reason: string } | undefined;
  /** What the names of its attempt's files begin with. It does not start once that attempt has a verdict. */
  readonly attempt?: string | undefined;
  /** As `watchedDirs` gives them. */
  readonly watched?: readonly string[] | undefined;
  /** As `inputsToCheck` gives them. */
  readonly inputs?: readonly string[] | undefined;
}

/** Bash for a step's settings, which `start` and `run_in_job` take. */
export function stepProgram(settings: StepSettings): string {
  const {
    step,
    who,
    cwd,
    script,
    env = {},
    log = `${step}/log`,
    locks = [],
    limit,
    attempt = "",
    watched = [],
    inputs = [],
  } = settings;
  // Every step takes its locks in one order, so that none can wait for another in a circle.
  const held = [...new Map(locks.map((lock) => [lock.name, lock])).values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  const endings = held.flatMap(({ name, until }) => (until ? [name, posix.resolve(cwd, until.file), until.has] : []));
  return `${sh`step=${step} who=${who} cwd=${cwd} log=${log} attempt=${attempt} script=${script}`}
${sh`limit=${String(Math.ceil(limit?.seconds ?? 0))} limit_reason=${limit?.reason ?? ""}`}
${sh`locks=(${namesOf(held)}) places=(${held.map(({ places }) => String(places))}) endings=(${endings})`}
${sh`behind=() watched=(${watched}) inputs=(${inputs})`}
set_variables() {
${exportsOf(env)}:
}`;
}

/** The end of a log on a host. */
export const tailOn = (host: Shell, log: string): Effect.Effect<string, HostError> =>
  Effect.map(host.exec(sh`tail -c ${String(logWindow)} ${log}`), ({ stdout }) => stdout);
