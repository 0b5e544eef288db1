import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, messageOf, type Stop } from "../../graph/errors.ts";
import type { Host } from "../../graph/host.ts";
import { quote, sh } from "../../graph/shell.ts";
import type { Surroundings, TaskKind } from "../../graph/task.ts";
import { Settings } from "../../resources/settings.ts";
import { expandPath } from "../../resources/settings-file.ts";
import { Commit } from "../pins/manifest.ts";
import { changesIn, Polaris } from "./invoke.ts";

const Args = Schema.Struct({
  machine: Schema.String,
  compiler: Schema.String,
  mpi: Schema.String,
  /** What older checkouts call the compiler. */
  former: Schema.NullOr(Schema.String),
  /** Each pull request holds on to the checkout as it found it. */
  pr: Schema.NullOr(Schema.Number),
  /** The commit that the checkout must contain. */
  polaris: Commit,
  baseline: Schema.Struct({
    omega: Commit,
    polaris: Commit,
    /** The Omega commit that the baseline's checkout must pin, if the baseline is the submodule. */
    pinned: Schema.NullOr(Commit),
  }),
});
type Args = typeof Args.Type;

const Value = Schema.Struct({ test: Polaris, baseline: Polaris, "baseline-home": Schema.String });

const short = (commit: string): string => commit.slice(0, 10);
const refuse = (reason: string) => new Failed({ reason });

/** The checkout that the user's settings name for a machine. */
const configured = (machine: string, { host, hosts }: Surroundings): Effect.Effect<string, Stop, Settings> =>
  Effect.gen(function* () {
    const settings = yield* Settings;
    const { machines, file } = yield* settings.here;
    const neighbours = Object.values(hosts).find((spec) => spec.machines?.includes(machine))?.machines ?? [];
    const entry = [machine, ...neighbours].map((name) => machines[name]).find(Boolean);
    if (entry) {
      return yield* Effect.try({
        try: () => expandPath(entry.polaris, host.env),
        catch: (error) => refuse(`${file}:${entry.line}: ${messageOf(error)}`),
      });
    }
    const dir = host.env.POLARIS_BRANCH || (yield* settings.on(host)).polarisMain;
    return (
      dir ??
      (yield* refuse(
        `No Polaris checkout is known for ${machine}. Source one of its load scripts, or set polaris_main in ${file}.`,
      ))
    );
  });

/** Everything that is asked of a checkout, in one round trip. */
const inspect = (host: Host, dir: string, { machine, compiler, former, mpi, polaris, baseline }: Args) =>
  Effect.gen(function* () {
    const { stdout } = yield* host.exec(`
      cd ${quote(dir)} && [ -e .git ] || exit 0
      script=
      for compiler in ${sh`${former === null ? [compiler] : [compiler, former]}`}; do
        for each in "$PWD"/load_polaris*_${quote(machine)}_"$compiler"_${quote(mpi)}.sh; do
          if [ -f "$each" ] && { [ -z "$script" ] || [ "$each" -nt "$script" ]; }; then script=$each; fi
        done
        [ -z "$script" ] || break
      done
      printf '%s\\0' "$(git rev-parse --verify HEAD)" "$(${changesIn(".")} || echo "git status failed")" \\
        "$(git rev-parse --verify HEAD:e3sm_submodules/Omega)" \\
        "$(for commit in ${polaris} ${baseline.polaris}; do git merge-base --is-ancestor $commit HEAD && echo $commit; done)" \\
        "$compiler" "$script" "$(cat "$script")"`);
    const [head = "", changes = "", pin = "", contains = "", named = "", script = "", text = ""] = stdout.split("\0");
    if (!Schema.is(Commit)(head)) {
      return yield* refuse(
        `${dir} on ${host.name} is not a Polaris checkout. Clone Polaris there, or correct the path in the settings.`,
      );
    }
    if (changes !== "") {
      return yield* new Failed({
        reason: `The Polaris checkout ${dir} has uncommitted changes. Commit, undo or stash them.`,
        detail: changes.split("\n").slice(0, 10).join("\n"),
      });
    }
    const deploy = `./deploy.py --machine ${machine} --compiler ${compiler}`;
    if (script === "")
      return yield* refuse(`${dir} has no load script for ${machine}, ${compiler} and ${mpi}. Run there: ${deploy}`);
    const exported = (name: string) => new RegExp(`^export POLARIS_${name}="(.*)"`, "m").exec(text)?.[1] ?? "nothing";
    const row = [exported("MACHINE"), exported("COMPILER"), exported("MPI")].join(", ");
    if (row !== [machine, named, mpi].join(", "))
      return yield* refuse(`${script} is for ${row}. Deploy again: ${deploy}`);
    const owner = exported("BRANCH");
    if (owner !== dir && (yield* host.exec(sh`[ ${owner} -ef ${dir} ]`)).status !== 0) {
      return yield* refuse(`${script} belongs to the checkout ${owner}. Deploy again in ${dir}: ${deploy}`);
    }
    const checkout: Polaris = { dir, commit: head, script, machine, compiler: named };
    return { checkout, pin, contains: (commit: string) => contains.includes(commit) };
  });

/** The checkout from which a baseline runs without the Polaris changes that the pull request needs. */
const secondCheckout = (host: Host, args: Args) =>
  Effect.gen(function* () {
    const { polarisMain, file } = yield* (yield* Settings).on(host);
    const cure = `Set polaris_main in ${file} to a deployed checkout of ${short(args.baseline.polaris)}.`;
    if (polarisMain === null) return yield* refuse(`The baseline needs a Polaris checkout of its own. ${cure}`);
    const second = yield* inspect(host, polarisMain, args);
    if (!second.contains(args.baseline.polaris)) {
      return yield* refuse(`The baseline's checkout ${polarisMain} does not contain its Polaris commit. ${cure}`);
    }
    if (second.contains(args.polaris)) {
      return yield* refuse(
        `The baseline's checkout ${polarisMain} contains ${short(args.polaris)}, which the baseline must run without. ${cure}`,
      );
    }
    return second;
  });

export const checkout: TaskKind<Args, typeof Value.Type, Settings> = {
  name: "polaris.checkout",
  description: "Checks that a machine's Polaris checkouts can test a row, and notes the commits they are at.",
  version: 1,
  args: Args,
  value: Value,
  run: (args, context) =>
    Effect.gen(function* () {
      const test = yield* inspect(context.host, yield* configured(args.machine, context), args);
      if (!test.contains(args.polaris)) {
        return yield* refuse(
          `The Polaris checkout ${test.checkout.dir} does not contain the pinned commit ${short(args.polaris)}. Fetch and merge that commit there, and deploy again if Polaris asks for it.`,
        );
      }
      const { omega, polaris, pinned } = args.baseline;
      const { checkout: baseline, pin } = polaris === args.polaris ? test : yield* secondCheckout(context.host, args);
      if (pinned !== null && pin !== pinned) {
        return yield* refuse(
          `The Polaris checkout ${baseline.dir} pins Omega ${short(pin)}, but the baseline is ${short(pinned)}. Check out Polaris ${short(polaris)} there, or pin again with --rerun polaris-pin.`,
        );
      }
      const name = `${baseline.machine}_${baseline.compiler}_polaris-${baseline.commit.slice(0, 7)}_omega-${omega.slice(0, 7)}`;
      return { value: { test: test.checkout, baseline, "baseline-home": `baselines/${name}` } };
    }),
};
