// A target with its expressions evaluated: what the lifecycle hands to a runner.

import { posix } from "node:path";
import type * as Effect from "effect/Effect";
import type { Mistake, Stop } from "../model/errors.ts";
import type { Ingredients, Key } from "../model/key.ts";
import type { Outcome } from "../model/outcome.ts";
import { many, type TargetDefinition } from "../model/pipeline.ts";
import { masking } from "../model/secrets.ts";
import { afterSetup } from "../model/setup.ts";
import { quote } from "../model/shell.ts";
import type { Container } from "./container.ts";
import type { QueuedJob, QueueOptions } from "./scheduler.ts";
import type { AnyTaskKind, MayNeed, Recalled, Step, Wanted } from "./task.ts";

/** A task kind with its decoded arguments. */
export interface Call {
  readonly kind: AnyTaskKind;
  readonly args: unknown;
  readonly ingredients: Ingredients;
}

/** What it takes to make a target's result. */
export interface Recipe {
  readonly call: Call | undefined;
  readonly env: Readonly<Record<string, string>>;
  /** The results of its `needs`, in the order in which they are listed. */
  readonly needs: readonly Outcome[];
  readonly wants: readonly Wanted[];
  readonly recalled: readonly Recalled[];
  readonly mayNeed?: MayNeed | undefined;
  readonly ingredients: Ingredients;
  /** A need that was skipped, which skips this target too. */
  readonly skipped: string | undefined;
}

export interface Lock {
  readonly name: string;
  /** How many may hold it at once. */
  readonly places: number;
  /** It is given up as soon as this file, relative to the target's directory, has this text. */
  readonly until?: { readonly file: string; readonly has: string } | undefined;
}

export const namesOf = (locks: readonly Lock[]): string[] => locks.map(({ name }) => name);

/** The bounds within which a target runs. None enters its key. */
export interface Limits {
  readonly locks: readonly Lock[];
  /** Seconds. */
  readonly timeout: number | undefined;
  readonly retries: number;
  readonly cores: number;
}

export interface JobOptions extends QueueOptions {
  readonly chain: string | undefined;
  /** How many instances share one allocation. */
  readonly pack: number | undefined;
  /** A try that is cut short leaves its files for the next. */
  readonly resume: boolean;
}

export interface ReleasedKey {
  readonly hash: string;
  /** It covers all that the present key does. */
  readonly isEquivalent: boolean;
  /** When the latest of the project files that it leaves out was modified. */
  readonly blindSince: number;
}

/** A key, with the one that format 1 gave the same work. Working that out may take another look at files. */
export interface TargetKey extends Key {
  readonly released: Effect.Effect<ReleasedKey, Stop>;
}

/** Where a job's files are or will be, and which attempt makes them. */
export interface Placement {
  readonly key: TargetKey;
  readonly dir: string;
  readonly attempt: string;
}

/** How far a target has come, for those that wait on it. */
export interface Standing {
  /** Withdrawn if that attempt fails. */
  readonly placement?: Placement | undefined;
  readonly host?: string | undefined;
  /** The attempt's job, once it is in the queue. */
  readonly job?: QueuedJob | undefined;
  readonly outcome?: Outcome | undefined;
}

/** A job that a target runs after. */
export interface Predecessor extends Placement {
  readonly label: string;
  /** Waits until `pick` makes something of how far that job has come. */
  until<A>(pick: (standing: Standing) => A | undefined): Effect.Effect<A, Mistake>;
}

export interface ResolvedTarget {
  readonly label: string;
  readonly name: string;
  readonly definition: TargetDefinition;
  readonly on: string | undefined;
  readonly dir: string | undefined;
  readonly inputs: readonly string[];
  readonly send?: readonly string[] | undefined;
  readonly outputs: readonly string[];
  /** The outputs that go once no instance declares them: all but those named after a parameter. */
  readonly transient: readonly string[];
  /** Patterns for the outputs that are deleted once they have been used, and for those that are copied here. */
  readonly temporary: readonly string[];
  readonly fetch: readonly string[];
  /** Undefined if they are to be guessed. */
  readonly tools: readonly string[] | undefined;
  readonly always: boolean;
  /** Its host's and then its own. */
  readonly setup: string | undefined;
  /** As for the first try. */
  readonly job: JobOptions | undefined;
  /** Its job at the try with this number, which may have other memory, wall time and queue. */
  jobAt(attempt: number): Effect.Effect<JobOptions | undefined, Stop>;
  readonly limits: Limits;
  readonly container: Container | undefined;
  readonly adopt: Call | undefined;
  readonly after: readonly Predecessor[];
  /** Those of its key that are known without a look at any file. */
  readonly ingredients: Ingredients;
  /** Its variables. Unknown with `adopt`, where nothing is built for the recipe until that is asked for. */
  readonly env: Recipe["env"] | undefined;
  readonly recipe: Effect.Effect<Recipe, Stop>;
  /** Every result that it needed or read so far. */
  readonly used: readonly Outcome[];
  /** How the targets under `waits-for` ended. */
  readonly waited?: readonly Outcome[] | undefined;
}

/** Whether a target runs beside the pipeline file, with its outputs kept by content. */
export const isPlain = ({ on, dir, job }: ResolvedTarget): boolean => on === undefined && dir === undefined && !job;

/** Whether a target's work outlives the command. */
export const runsDetached = ({ on, job }: ResolvedTarget): boolean => on !== undefined || job !== undefined;

/** The caller's variables that entries of `pass-env` name. An entry may end in `*`. */
export const variablesNamed = (entries: readonly string[]): Readonly<Record<string, string>> =>
  Object.fromEntries(
    entries
      .flatMap((entry) =>
        entry.endsWith("*")
          ? Object.keys(process.env).filter((name) => name.startsWith(entry.slice(0, -1)) && /^\w+$/.test(name))
          : entry,
      )
      .flatMap((name) => (process.env[name] === undefined ? [] : [[name, process.env[name]]])),
  );

export const passedOf = ({ definition }: Pick<ResolvedTarget, "definition">): Readonly<Record<string, string>> =>
  variablesNamed(many(definition["pass-env"]));

/** The passed variables to mask: each that is named in full, and each that a pattern matches and that sounds secret. */
export function secretsOf(target: Pick<ResolvedTarget, "definition">): Readonly<Record<string, string>> {
  const entries = many(target.definition["pass-env"]);
  const isSecret = ([name]: [string, string]) =>
    entries.includes(name) || /TOKEN|SECRET|PASSW|KEY|CRED|AUTH|JWT/i.test(name);
  return Object.fromEntries(Object.entries(passedOf(target)).filter(isSecret));
}

/** The bash that runs one of a target's scripts: in its container, after `first` and `setup`, and with its secrets masked. */
export function scriptOf(
  target: ResolvedTarget,
  root: string,
  cwd: string,
  { script, env = {} }: Step,
  first = "",
): string {
  const variables = [...Object.keys(passedOf(target)), ...Object.keys(env)];
  const contained = target.container?.wrap({
    script,
    cwd,
    variables,
    shared: [root, cwd, ...(env.VALUE ? [posix.dirname(env.VALUE)] : [])].filter(
      (dir) => dir === root || !dir.startsWith(`${root}/`),
    ),
  });
  const setup = target.setup ? afterSetup(target.setup, variables) : "";
  return masking(first + setup + (contained ?? script), secretsOf(target));
}

/** A target's variables and its script or task kind, for someone who is asked to allow it. */
export function describeWork({ definition, label }: ResolvedTarget, env: Recipe["env"]): string {
  const variables = Object.entries(env).map(([name, value]) => `${name}=${quote(value)}\n`);
  return `${variables.join("")}${definition.run?.trimEnd() ?? definition.uses ?? label}`;
}
