// The `baseline.*` and `inputdata.*` task kinds.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type AnyTaskKind, Failed, type Stop, type Stores, type TaskContext } from "../../graph/index.ts";
import type { Git } from "../../resources/git.ts";
import { bless } from "./bless.ts";
import { commitOf, insistOnDefaultBranch } from "./branch.ts";
import { Fetched, fetchBaseline, Notes } from "./fetch.ts";
import { log, prune, rollback } from "./history.ts";
import { restore, save } from "./inputdata.ts";

type Kind = AnyTaskKind<Stores | Git>;

const text = (description: string) => Schema.optional(Schema.NullOr(Schema.String)).annotations({ description });

const entry = {
  name: Schema.NonEmptyString.annotations({ description: "Its name in the stores" }),
  stores: Schema.optional(Schema.NullOr(Schema.Array(Schema.String))).annotations({
    description: "The stores to use, in place of those that `--store` names",
  }),
};
const dir = Schema.NonEmptyString.annotations({ description: "A directory on this computer" });
const image = text("The digest of the image that the test runs in");
const origin = {
  source: text("The git checkout that is tested, if not the pipeline's directory"),
  branch: text("The default branch, if not `master` or `main`"),
};

const listed = { store: Schema.String, version: Schema.String };
const Versions = Schema.Array(Schema.Struct(listed));
const Changed = Schema.Struct({ changed: Versions, summary: Schema.String });

function kind<Args extends object, Encoded, Value extends object>(
  about: {
    name: string;
    description: string;
    gate?: string;
    args: Schema.Schema<Args, Encoded>;
    value: Schema.Schema<Value>;
  },
  act: (context: TaskContext, args: Args & { stores: readonly string[] }) => Effect.Effect<Value, Stop, Stores | Git>,
): Kind {
  return {
    ...about,
    version: 1,
    always: true,
    run: (args, context) => {
      // Prefer the target's own stores: `--store` may name a mere cache of targets, which holds no baselines.
      const stores = args.stores?.length ? args.stores : context.stores;
      return Effect.map(act(context, { ...args, stores }), (value) => ({ value }));
    },
  };
}

const noting = <Value extends { summary: string }, R>(context: TaskContext, act: Effect.Effect<Value, Stop, R>) =>
  Effect.tap(act, ({ summary }) => context.note(summary));

/** A target under `wants` that did not end well, so that its files cannot be trusted. */
const failureAmong = ({ wants }: TaskContext): string | undefined =>
  wants.find(({ state }) => state === "failed" || state === "blocked")?.target;

export const baselineGuard: Kind = kind(
  {
    name: "baseline.guard",
    description:
      "Fails where a bless would be refused, so that a test that needs it does not start. Its value is the commit",
    args: Schema.Struct(origin),
    value: Schema.Struct({ commit: Schema.String }),
  },
  (context, args) =>
    Effect.zipRight(
      insistOnDefaultBranch(context.dir, args, "bless"),
      Effect.all({ commit: commitOf(context.dir, args) }),
    ),
);

export const baselineFetch: Kind = kind(
  {
    name: "baseline.fetch",
    description: "Makes a directory the baseline in use",
    args: Schema.Struct({
      ...entry,
      dir,
      image,
      "if-missing": Schema.optional(Schema.NullOr(Schema.Literal("fail", "warn"))).annotations({
        description: "What to do if no store has the baseline. It fails unless this is `warn`.",
      }),
    }),
    value: Fetched,
  },
  (context, args) => fetchBaseline(context, { ...args, ifMissing: args["if-missing"] }),
);

export const baselineBless: Kind = kind(
  {
    name: "baseline.bless",
    description: "Saves a directory as the baseline in use, on the default branch and after a test that passed",
    gate: "bless",
    args: Schema.Struct({
      ...entry,
      dir,
      passed: Schema.Boolean.annotations({ description: "The verdict of the test that filled the directory" }),
      image,
      commit: text("The commit that was tested, if not the one checked out"),
      ...origin,
    }),
    value: Schema.Struct({ saved: Versions, notes: Notes, summary: Schema.String }),
  },
  (context, args) => {
    const unsound = failureAmong(context) ?? (args.passed ? undefined : "its test");
    if (!unsound) return noting(context, bless(context, args));
    const reason = `refusing to bless ${args.name}: ${unsound} did not pass. Mend that first`;
    return Effect.fail(new Failed({ reason, needsUser: true }));
  },
);

export const baselineLog: Kind = kind(
  {
    name: "baseline.log",
    description: "Prints the versions of a baseline",
    args: Schema.Struct(entry),
    value: Schema.Struct({
      versions: Schema.Array(Schema.Struct({ ...listed, current: Schema.Boolean, notes: Notes })),
      summary: Schema.String,
    }),
  },
  (context, args) => Effect.tap(log(args), ({ summary }) => context.print(`${summary}\n`)),
);

export const baselineRollback: Kind = kind(
  {
    name: "baseline.rollback",
    description: "Puts an earlier version of a baseline in use",
    gate: "bless",
    args: Schema.Struct({ ...entry, to: text("The version, if not the one before that in use"), ...origin }),
    value: Changed,
  },
  (context, args) => noting(context, rollback(context, args)),
);

export const baselinePrune: Kind = kind(
  {
    name: "baseline.prune",
    description: "Removes old versions of a baseline, but never the one in use",
    gate: "bless",
    args: Schema.Struct({
      ...entry,
      keep: Schema.Number.annotations({ description: "How many of the newest versions stay" }),
      ...origin,
    }),
    value: Changed,
  },
  (context, args) => noting(context, prune(context, args)),
);

export const inputdataRestore: Kind = kind(
  {
    name: "inputdata.restore",
    description: "Adds to a directory the files of the newest entry that it lacks",
    args: Schema.Struct({ ...entry, dir }),
    value: Schema.Struct({ dir: Schema.String }),
  },
  restore,
);

export const inputdataSave: Kind = kind(
  {
    name: "inputdata.save",
    description: "On the default branch, saves a directory that has changed, and then removes its older entries",
    gate: "upload",
    args: Schema.Struct({ ...entry, dir, ...origin }),
    value: Schema.Struct({ saved: Versions, summary: Schema.String }),
  },
  (context, args) => noting(context, save(context, args, failureAmong(context))),
);
