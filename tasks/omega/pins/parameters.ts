// Checks the parameters that choose commits, forks and branches.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Mistake } from "../../../graph/index.ts";
import { withoutCredentials } from "../../../resources/credentials.ts";
import { branchPattern, publicUrl } from "./names.ts";
import type { TestBranch } from "./test-branch.ts";

export const Text = Schema.optionalWith(Schema.NullOr(Schema.String), { default: () => null });
export const Texts = Schema.optionalWith(Schema.Array(Schema.String), { default: () => [], nullable: true });

interface ForkParameters {
  readonly pr: number | null;
  readonly fork: string | null;
  readonly branch: string | null;
}

/** A URL, `[user@]host:path` or an absolute path: nothing that git would take for an option or a helper's command. */
const address = /^(\/|\w[\w.@+-]*:(?!:))\P{Cc}+$/u;

export const refuse = (message: string): Effect.Effect<never, Mistake> => Effect.fail(new Mistake({ message }));

/**
 * The test branch named by --fork and --branch, if any. It fixes the commits, so any parameter in `choices` is refused.
 */
export function handedOff<Args extends ForkParameters>(
  args: Args,
  choices: readonly (keyof Args & string)[],
): Effect.Effect<TestBranch | null, Mistake> {
  const { pr, fork, branch } = args;
  if (!fork && !branch) return Effect.succeed(null);
  if (!fork || !branch) return refuse(`--fork and --branch go together. Give both, or forget both with empty values.`);
  if (!address.test(fork) || withoutCredentials(fork) !== fork) {
    return refuse("--fork takes a repository's address with no credentials, such as https://github.com/USER/E3SM.git.");
  }
  if (!branchPattern.test(branch)) return refuse("--branch takes a test branch, such as omega-pr-test/553-54456ec.");
  if (pr !== null && !branch.startsWith(`omega-pr-test/${pr}-`)) {
    return refuse(`--branch ${branch} is not a branch of pull request ${pr}. Leave --pr out, or correct it.`);
  }
  const given = choices.filter((name) => `${args[name] ?? ""}` !== "").map((name) => `--${name}`);
  if (given.length === 0) return Effect.succeed({ fork: publicUrl(fork), branch });
  return refuse(
    `--branch settles the commits, so ${given.join(" and ")} cannot apply. Pass ${given.map((flag) => `${flag} ''`).join(" ")} to test the branch, or --fork '' --branch '' to pin commits of your own.`,
  );
}

/** A baseline of the requester's choosing needs a reason; Polaris's submodule as it stands takes none. */
export function checkReason(reason: string | null, chosen: boolean, merged: boolean): Effect.Effect<void, Mistake> {
  if (chosen && !reason?.trim()) {
    return refuse(
      "--baseline needs --reason TEXT: the evidence that Polaris's submodule will not do, which every report repeats.",
    );
  }
  if (reason && !chosen && !merged) return refuse("--reason explains --baseline. Give that too, or pass --reason ''.");
  return Effect.void;
}

/** Reads `574`, `#574` and `574,575`, keeping the order and dropping repeats. */
export function pullNumbers(parameter: string, items: readonly string[], pr: number): Effect.Effect<number[], Mistake> {
  const words = items.flatMap((item) => item.match(/[^\s,]+/g) ?? []);
  const wrong = words.find((word) => !/^#?[1-9]\d{0,8}$/.test(word));
  if (wrong) return refuse(`--${parameter} takes the number of a pull request, and ${wrong} is not one.`);
  const numbers = [...new Set(words.map((word) => Number(word.replace("#", ""))))];
  if (numbers.includes(pr)) return refuse(`--${parameter} ${pr} is the pull request under test. Name another.`);
  if (numbers.length > 50) return refuse(`--${parameter} takes at most 50 pull requests. Use --test-ref for more.`);
  return Effect.succeed(numbers);
}
