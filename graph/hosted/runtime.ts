import * as Effect from "effect/Effect";
import { Failed } from "../errors.ts";
import { type Host, type HostError, together } from "../host.ts";
import { exportsOf, sh } from "../shell.ts";
import source from "./runtime.sh";

/** The functions of `runtime.sh`, to put before a script that calls them. */
export const runtime: string = source.replace(/^\s*(#.*\n|\n)?/gm, "").replace(/^#.*\n/gm, "");

/** What is needed of a host to run steps on it. */
export type Shell = Pick<Host, "name" | "exec" | "read" | "write">;

/** The output of a script that must succeed. */
export const shell = (host: Shell, script: string): Effect.Effect<string, HostError> =>
  Effect.flatMap(host.exec(script), ({ status, stdout, stderr }) =>
    status === 0
      ? Effect.succeed(stdout.trimEnd())
      : Effect.fail(
          new Failed({ reason: `on ${host.name}: ${stderr.trim().split("\n").at(-1) || `status ${status}`}` }),
        ),
  );

/** The same, with the functions of `runtime.sh` at hand. */
export const call = (host: Shell, script: string): Effect.Effect<string, HostError> =>
  shell(host, `${runtime}\n${script}`);

export type StepState =
  | { readonly is: "absent" }
  | { readonly is: "running"; readonly waitingFor: string }
  /** `age` is the seconds since it ended, by the host's clock. */
  | { readonly is: "ended"; readonly status: number; readonly age: number; readonly stopped: string }
  | { readonly is: "lost"; readonly age: number };

export const probe = (host: Shell, step: string): Effect.Effect<StepState, HostError> =>
  Effect.map(call(host, sh`probe ${step}`), (line): StepState => {
    const [word, ...rest] = line.split(" ");
    if (word === "running") return { is: "running", waitingFor: rest.join(" ") };
    if (word === "lost") return { is: "lost", age: Number(rest[0] ?? Number.POSITIVE_INFINITY) };
    if (word !== "exit") return { is: "absent" };
    return { is: "ended", status: Number(rest[0]), age: Number(rest[1]), stopped: rest.slice(2).join(" ") };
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
  readonly env: Readonly<Record<string, string>>;
  /** Paths, as `lockPath` gives them. */
  readonly locks: readonly string[];
  readonly limit?: { readonly seconds: number; readonly reason: string } | undefined;
}

/** Writes a step's files. Nothing runs yet. */
export function writeStep(host: Shell, settings: StepSettings): Effect.Effect<void, HostError> {
  const { step, who, cwd, env, locks, limit } = settings;
  const seconds = String(Math.ceil(limit?.seconds ?? 0));
  const program = `${runtime}
${sh`step=${step} who=${who} cwd=${cwd} limit=${seconds} limit_reason=${limit?.reason ?? ""}`}
${sh`locks=(${[...new Set(locks)].sort()}) behind=()`}
set_variables() {
${exportsOf(env)}:
}
supervise
`;
  return Effect.all([host.write(`${step}/script`, settings.script), host.write(`${step}/run.sh`, program)], {
    ...together,
    discard: true,
  });
}

/**
 * Bash for the names of the host's variables that a submit command gets: all but those of an allocation that we were started in (the few
 * that say where the scheduler is are kept), and tokens.
 */
export const hostVariables: string = `$(compgen -e | while read -r name; do case $name in
  (SLURM_CONF | SLURM_CONF_SERVER | SLURM_CLUSTERS | SLURM_JWT | PBS_CONF_FILE | PBS_DEFAULT | PBS_SERVER | PBS_EXEC) echo "$name" ;;
  (SLURM_* | SLURMD_* | PBS_* | OMEGA_PIPELINE_* | POLARIS_* | GH_TOKEN | GITHUB_TOKEN) ;;
  (*) echo "$name" ;; esac; done)`;
