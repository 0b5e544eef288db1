// Checks that a Polaris checkout is clean, deployed and at a fitting commit.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Host, type HostError, messageOf, quote, sh } from "../../../graph/index.ts";
import { expandPath } from "../../../resources/settings-file.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { changesIn, type Polaris } from "./invoke.ts";

export interface Row {
  readonly machine: string;
  readonly compiler: string;
  readonly mpi: string;
  /** What older checkouts call the compiler. */
  readonly former: string | null;
}

/** What is asked of a checkout, besides being clean and deployed for the row. */
export interface CheckoutRequirements {
  readonly contains: string;
  /** It must be at that very commit. */
  readonly isExact?: boolean | undefined;
  readonly lacks?: string | undefined;
  /** The Omega commit that its submodule must name. */
  readonly pins?: string | null | undefined;
  /** The load script to use, instead of the row's newest. */
  readonly script?: string;
  /** How the user names another checkout, as the end of a sentence. */
  readonly otherwise: string;
}

/** The `code` of a failure that another checkout would cure. */
export const unsuitableCheckout = "checkout";

export const refuse = (reason: string, detail?: string): Failed =>
  new Failed({ code: unsuitableCheckout, reason, detail });

/** A path that the user gave for a host. `source` says where they gave it. */
export const pathOn = (host: Host, source: string, path: string): Effect.Effect<string, Failed> =>
  Effect.try({
    try: () => expandPath(path, host.env),
    catch: (error) => new Failed({ reason: `${source}: ${messageOf(error)}` }),
  });

/** The value that a load script gives to POLARIS_`name`. */
export const exportedBy = (script: string, name: string): string | undefined =>
  new RegExp(`^export POLARIS_${name}="(.*)"`, "m").exec(script)?.[1];

/** Checks a checkout in one round trip, and writes nothing in it. */
export const inspect = (
  host: Host,
  dir: string,
  row: Row,
  demands: CheckoutRequirements,
): Effect.Effect<Polaris, HostError> =>
  Effect.gen(function* () {
    const { machine, compiler, former, mpi } = row;
    const { contains, lacks, pins, otherwise } = demands;
    const compilers = former === null ? [compiler] : [compiler, former];
    const { stdout } = yield* host.exec(`
      cd ${quote(dir)} && [ -e .git ] || exit 0
      script=${quote(demands.script ?? "")}
      for compiler in ${sh`${compilers}`}; do
        [ -z "$script" ] || break
        for each in "$PWD"/load_polaris*_${quote(machine)}_"$compiler"_${quote(mpi)}.sh; do
          if [ -f "$each" ] && { [ -z "$script" ] || [ "$each" -nt "$script" ]; }; then script=$each; fi
        done
      done
      printf '%s\\0' "$(git rev-parse --verify HEAD)" "$(${changesIn(".")} || echo "git status failed")" \\
        "$(git rev-parse --verify HEAD:e3sm_submodules/Omega)" \\
        "$(for commit in ${contains} ${lacks ?? ""}; do git merge-base --is-ancestor $commit HEAD && echo $commit; done)" \\
        "$script" "$(cat "$script")"`);
    const [head = "", changes = "", pin = "", ancestors = "", script = "", text = ""] = stdout.split("\0");
    if (!Schema.is(Commit)(head)) {
      return yield* refuse(`${dir} on ${host.name} is not a Polaris checkout. Clone Polaris there, or ${otherwise}.`);
    }
    const it = `The Polaris checkout ${dir}`;
    if (changes !== "") {
      const some = changes.split("\n").slice(0, 10).join("\n");
      return yield* refuse(`${it} has uncommitted changes. Commit, undo or stash them.`, some);
    }
    if (demands.isExact && head !== contains) {
      return yield* refuse(
        `${it} is at ${short(head)}, and this test of Polaris needs ${short(contains)}. Check that commit out there and deploy it; or ${otherwise}.`,
      );
    }
    if (!ancestors.includes(contains)) {
      return yield* refuse(
        `${it} does not contain the pinned commit ${short(contains)}. Fetch and merge that commit there, and deploy again if Polaris asks for it; or ${otherwise}.`,
      );
    }
    if (lacks && ancestors.includes(lacks)) {
      return yield* refuse(
        `${it} contains ${short(lacks)}, which the baseline must run without. Check out ${short(contains)} in another, and ${otherwise}.`,
      );
    }
    if (pins && pin !== pins) {
      return yield* refuse(
        `${it} pins Omega ${short(pin) || "nowhere"}, but the baseline is ${short(pins)}. Check out Polaris ${short(contains)} there, or pin again with --rerun polaris-pin.`,
      );
    }

    const deploy = `./deploy.py --machine ${machine} --compiler ${compiler}`;
    if (script === "") {
      return yield* refuse(`${dir} has no load script for ${machine}, ${compiler} and ${mpi}. Run there: ${deploy}`);
    }
    const exported = (name: string) => exportedBy(text, name) ?? "nothing";
    const label = ["MACHINE", "COMPILER", "MPI"].map(exported).join(", ");
    const named = compilers.find((name) => label === `${machine}, ${name}, ${mpi}`);
    if (named === undefined) {
      const cure = demands.script ? "Name this row's load script." : `Deploy again: ${deploy}`;
      return yield* refuse(`${script} is for ${label}, not for ${machine}, ${compiler}, ${mpi}. ${cure}`);
    }
    const owner = exported("BRANCH");
    if (owner !== dir && (yield* host.exec(sh`[ ${owner} -ef ${dir} ]`)).status !== 0) {
      return yield* refuse(`${script} belongs to the checkout ${owner}. Deploy again in ${dir}: ${deploy}`);
    }
    return { dir, commit: head, script, machine, compiler: named };
  });

/** A warning if Polaris will record a checkout as dirty because of its submodules, which `inspect` lets pass. */
export const submoduleWarning = (host: Host, dir: string): Effect.Effect<string | null, HostError> =>
  Effect.map(
    host.exec(
      sh`git -C ${dir} --no-optional-locks status --porcelain --untracked-files=no --ignore-submodules=untracked`,
    ),
    ({ stdout }) => {
      const paths = stdout.match(/(?<=^...).+/gm);
      return (
        paths &&
        `${dir} has changes in ${paths.join(", ")}, so Polaris records it as dirty, and its baselines cannot be adopted by anyone else. Run there: git submodule update`
      );
    },
  );
