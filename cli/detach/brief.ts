// The brief: the file in which `make --detach` hands a host's work to a deputy, which is a copy of this program.
import type { JsonObject, Outcome, Pipeline, ResultRecord, Snapshot } from "../../graph/index.ts";
import type { SettingsFile } from "../../resources/settings-file.ts";

/** All that a copy of this program on a host needs to finish that host's targets. Gates are not in it. */
export interface Brief {
  readonly format: 1;
  readonly host: string;
  /** The pipeline, changed so that the deputy's own host is local. */
  readonly pipeline: Pipeline;
  readonly settings: SettingsFile | null;
  readonly goals: readonly string[];
  readonly params: JsonObject;
  readonly subject: string;
  readonly rerun: readonly string[];
  readonly jobs: number;
  readonly failFast?: boolean | undefined;
  /** The caller's variables that expressions read. Their values may be secret, and come in the deputy's environment. */
  readonly variables: readonly string[];
  /** What the globs in `for` matched. */
  readonly globs: Readonly<Record<string, readonly string[]>>;
  /** By key, the records of this host that the caller keeps against a purge. */
  readonly kept?: Readonly<Record<string, ResultRecord>> | undefined;
  /** What the patterns of `send` named. */
  readonly sent?: Readonly<Record<string, Snapshot>> | undefined;
  /** The results of targets that were built elsewhere. */
  readonly known: Readonly<Record<string, Outcome>>;
}

/** Where deputies keep their state. Each is a detached step with a directory of its own, which holds its brief. */
export const deputiesIn = (state: string): string => `${state}/deputies`;

export const callerPrefix: string = "OMEGA_PIPELINE_CALLER_";
