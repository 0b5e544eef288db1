// This computer's clones of Omega and Polaris, and fetching commits into them.
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { Failed, Mistake } from "../../../graph/index.ts";
import { withoutCredentials } from "../../../resources/credentials.ts";
import type { Git } from "../../../resources/git.ts";
import { type InGit, Repository } from "../../../resources/git-repository.ts";
import { Settings } from "../../../resources/settings.ts";
import type { SettingsFile } from "../../../resources/settings-file.ts";
import { tipNamed } from "../../git/refs.ts";

export const settingsHere: Effect.Effect<SettingsFile, Mistake, Settings> = Effect.flatMap(Settings, (it) => it.here);

/** How long a remote is waited for, in seconds, where the command can go on without its answer. */
export const briefWait: Effect.Effect<number, Mistake> = Effect.suspend(() => {
  const text = process.env.OMEGA_PIPELINE_GIT_TIMEOUT || "3";
  if (Number(text) >= 0.1 && Number(text) <= 3600) return Effect.succeed(Number(text));
  return new Mistake({ message: `OMEGA_PIPELINE_GIT_TIMEOUT is "${text}". Give seconds, from 0.1 to 3600.` });
});

/** The cache below `work_base`. It holds only what can be fetched again. */
export const cacheDir = ({ workBase }: SettingsFile): string => join(workBase, ".omega-pipeline", "pins");

/**
 * The user's Omega clone. It is checked to be one, since git would otherwise use any repository above that directory.
 */
export const omegaClone = ({ omegaRepo, file }: SettingsFile): Effect.Effect<Repository, Mistake> =>
  [".git", "objects"].some((name) => existsSync(join(omegaRepo, name)))
    ? Effect.succeed(new Repository(omegaRepo))
    : new Mistake({ message: `${omegaRepo} is not a git clone. Clone Omega there, or correct omega_repo in ${file}.` });

/** A clone of our own, since the requester's computer need not have Polaris. */
export const polarisClone = (settings: SettingsFile): InGit<Repository> =>
  Repository.bare(join(cacheDir(settings), "polaris.git"));

/** Fetches a commit from the first remote that has it. */
export const fetchFromAny = (clone: Repository, urls: readonly string[], commit: string): InGit<void> =>
  Effect.firstSuccessOf(urls.map((url) => clone.fetch(url, [commit])));

/**
 * Fetches the commit that the value of a parameter names: a branch, a tag or `pull/N/head` on the first remote that
 * has one of that name, else a full hash on any, else whatever the clone takes it for.
 */
export const findCommit = (
  clone: Repository,
  urls: readonly string[],
  parameter: string,
  ref: string,
): Effect.Effect<string, Failed | Mistake, Git> =>
  Effect.gen(function* () {
    if (!/^\w[\w./+@~^-]{0,199}$/.test(ref)) {
      return yield* new Mistake({ message: `--${parameter} takes a branch, a tag or a commit hash.` });
    }
    for (const url of urls) {
      const commit = yield* tipNamed(clone, url, ref);
      if (commit) return yield* Effect.as(clone.fetch(url, [commit]), commit);
    }
    if (/^[0-9a-f]{40}$/i.test(ref)) yield* Effect.ignore(fetchFromAny(clone, urls, ref.toLowerCase()));
    const [commit] = yield* clone.resolve([`${ref}^{commit}`]);
    if (commit) return yield* Effect.as(clone.fetch(clone.dir, [commit]), commit);
    const places = [...urls.map(withoutCredentials), clone.dir].join(" or ");
    return yield* new Mistake({
      message: `--${parameter} ${ref} names no commit in ${places}. Check its spelling, or push it to your fork.`,
    });
  });

export const tipOf = (tips: ReadonlyMap<string, string>, url: string, ref: string): Effect.Effect<string, Failed> =>
  Effect.orElseFail(
    Effect.fromNullable(tips.get(ref)),
    () => new Failed({ reason: `${url} has no ${ref}. Check the number or name.` }),
  );
