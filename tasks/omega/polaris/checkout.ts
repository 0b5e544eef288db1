// The `polaris.checkout` task kind, which chooses the Polaris checkouts for a row.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  Failed,
  type Host,
  type Stop,
  type Surroundings,
  sh,
  suggest,
  type TaskContext,
  type TaskKind,
} from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";
import { Text } from "../pins/parameters.ts";
import { standardSuite } from "../plan/variant.ts";
import { ownCheckout, type UsableCheckout } from "./deploy.ts";
import {
  type CheckoutRequirements,
  exportedBy,
  inspect,
  pathOn,
  refuse,
  submoduleWarning,
  unsuitableCheckout,
} from "./inspect.ts";
import { Polaris } from "./invoke.ts";

const Baseline = Schema.Struct({
  omega: Commit,
  polaris: Commit,
  /** The Omega commit that the baseline's checkout must pin, if the baseline is the submodule. */
  pinned: Schema.NullOr(Commit),
  /** Polaris itself is under test, so neither side's checkout may be ahead of its commit. */
  exact: Schema.optional(Schema.Boolean),
});

const Args = Schema.Struct({
  machine: Schema.String,
  compiler: Schema.String,
  mpi: Schema.String,
  /** What older checkouts call the compiler. */
  former: Schema.NullOr(Schema.String),
  /** The pull request enters the key, so that each one keeps the checkout's commit as it first found it. */
  pr: Schema.NullOr(Schema.Number),
  /** The commit that the checkout must contain. */
  polaris: Commit,
  /** What the baseline's checkout must be. Null for a row that runs without a baseline. */
  baseline: Schema.NullOr(Baseline),
  /** A checkout to use instead of the configured one. */
  dir: Text,
  /** The load script of the checkout for the baseline. */
  "baseline-script": Text,
  /** Make a checkout of our own where the configured one cannot serve. */
  deploy: Schema.optionalWith(Schema.Boolean, { default: () => false }),
  /** The suite that both checkouts must have. */
  suite: Schema.optionalWith(Schema.String, { default: () => standardSuite }),
});
type Args = typeof Args.Type;

const Value = Schema.Struct({
  test: Polaris,
  baseline: Schema.NullOr(Polaris),
});

type Choosing<A> = Effect.Effect<A, Stop, Settings>;

/** The checkout that the user's settings name for a machine. */
export const configured = (machine: string, { host, hosts }: Pick<Surroundings, "host" | "hosts">): Choosing<string> =>
  Effect.gen(function* () {
    const settings = yield* Settings;
    const { machines, file } = yield* settings.here;
    const neighbours = Object.values(hosts).find((spec) => spec.machines?.includes(machine))?.machines ?? [];
    const entry = [machine, ...neighbours].map((name) => machines[name]).find(Boolean);
    if (entry) return yield* pathOn(host, `${file}:${entry.line}`, entry.polaris);
    const dir = host.env.POLARIS_BRANCH || (yield* settings.on(host)).polarisMain;
    return (
      dir ??
      (yield* refuse(
        `No Polaris checkout is known for ${machine}. Source one of its load scripts, or set polaris_main in ${file}.`,
      ))
    );
  });

const asIs = (polaris: Polaris): UsableCheckout => ({ polaris, files: [] });

/** The user's checkout if it can serve, and else our own. */
const orOwn = (theirs: Choosing<Polaris>, commit: string, args: Args, context: TaskContext): Choosing<UsableCheckout> =>
  Effect.catchTag(Effect.map(theirs, asIs), "Failed", (failure) =>
    Effect.gen(function* () {
      if (failure.code !== unsuitableCheckout) return yield* failure;
      const own = yield* ownCheckout(context, args, commit, args.deploy);
      if (own) {
        context.note(`Using ${own.polaris.dir}. ${failure.reason.split(/(?<=\.) /)[0]}`);
        return own;
      }
      const offer = "With --deploy-polaris, a checkout under work_base is made and used instead.";
      return yield* refuse(`${failure.reason}\n${offer}`, failure.detail);
    }),
  );

/** A checkout that was named on the command line is never passed over for our own. */
function testSide(args: Args, pins: CheckoutRequirements["pins"], context: TaskContext): Choosing<UsableCheckout> {
  const { host } = context;
  const check = (otherwise: string) => (dir: string) =>
    inspect(host, dir, args, { contains: args.polaris, isExact: args.baseline?.exact, pins, otherwise });
  if (args.dir) {
    return pathOn(host, "--polaris-dir", args.dir).pipe(
      Effect.flatMap(check("correct --polaris-dir")),
      Effect.map(asIs),
    );
  }
  const otherwise = `name another in the settings or with --polaris-dir ${args.machine}=DIR`;
  return orOwn(Effect.flatMap(configured(args.machine, context), check(otherwise)), args.polaris, args, context);
}

const ofLoadScript = (host: Host, given: string, args: Args, demands: Omit<CheckoutRequirements, "otherwise">) =>
  Effect.gen(function* () {
    const script = yield* pathOn(host, "--baseline-load-script", given);
    const isFile = (yield* host.stat(script))?.type === "file";
    const dir = isFile && exportedBy((yield* host.read(script)) ?? "", "BRANCH");
    if (!dir) {
      return yield* new Failed({
        reason: `${script} on ${host.name} is not a load script of Polaris. Give --baseline-load-script a load_polaris_*.sh that ./deploy.py wrote.`,
      });
    }
    return yield* inspect(host, dir, args, { ...demands, script, otherwise: "correct --baseline-load-script" });
  });

/** The checkout from which a baseline runs without the Polaris changes that the pull request needs. */
function baselineSide(
  args: Args,
  { polaris, pinned, exact }: typeof Baseline.Type,
  context: TaskContext,
): Choosing<UsableCheckout> {
  const { host } = context;
  const demands = {
    contains: polaris,
    isExact: exact,
    lacks: polaris === args.polaris ? undefined : args.polaris,
    pins: pinned,
  };
  if (args["baseline-script"]) return Effect.map(ofLoadScript(host, args["baseline-script"], args, demands), asIs);
  const main = Effect.gen(function* () {
    const { polarisMain, file } = yield* (yield* Settings).on(host);
    const otherwise = `name it as polaris_main in ${file}, or by --baseline-load-script ${args.machine}/${args.compiler}=SCRIPT`;
    if (polarisMain !== null) return yield* inspect(host, polarisMain, args, { ...demands, otherwise });
    return yield* refuse(
      `The baseline needs a Polaris checkout of its own. Deploy one at ${short(polaris)}, and ${otherwise}.`,
    );
  });
  return orOwn(main, polaris, args, context);
}

/** Polaris keeps each suite in `suites/`, as NAME.txt. A checkout that cannot be listed is left for Polaris to refuse. */
const requireSuite = (host: Host, { dir, commit }: Polaris, name: string): Effect.Effect<void, Failed> =>
  Effect.gen(function* () {
    const listing = Effect.map(host.exec(sh`find ${dir}/polaris/ -path '*/suites/*.txt'`), ({ stdout }) => stdout);
    const known = (yield* Effect.orElseSucceed(listing, () => "")).match(/[^/\n]+(?=\.txt$)/gm) ?? [name];
    if (known.some((each) => each === name)) return;
    const reason = `Polaris ${short(commit)} has no suite called ${name}. ${suggest(name, known)}`;
    return yield* new Failed({ reason, needsUser: true });
  });

export const checkout: TaskKind<Args, typeof Value.Type, Settings> = {
  name: "polaris.checkout",
  description: "Chooses and checks the Polaris checkouts that test a row, and notes the commits they are at.",
  version: 1,
  args: Args,
  value: Value,
  unkeyed: ["deploy", "suite"],
  announce: ({ test, baseline }, { suite }, { host }) =>
    suite === standardSuite
      ? Effect.void
      : Effect.forEach([test, baseline ?? test], (side) => requireSuite(host, side, suite), { discard: true }),
  run: (args, context) =>
    Effect.gen(function* () {
      const wanted = args.baseline;
      const oneServesBoth = wanted?.polaris === args.polaris && !args["baseline-script"];
      const test = yield* testSide(args, oneServesBoth ? wanted.pinned : null, context);
      if (!wanted) return { value: { test: test.polaris, baseline: null }, files: test.files };
      const { polaris: baseline, files } = oneServesBoth ? test : yield* baselineSide(args, wanted, context);
      const warning = yield* submoduleWarning(context.host, baseline.dir);
      if (warning) context.note(warning);
      return {
        value: { test: test.polaris, baseline },
        files: [...new Set([...test.files, ...files])],
      };
    }),
};
