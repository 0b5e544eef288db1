// The `omega.merges` task kind, which lists the commits that `history` or `nightly` may run.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Mistake, splitSelector, type TaskContext, type TaskKind } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import type { Repository } from "../../../resources/git-repository.ts";
import type { Settings } from "../../../resources/settings.ts";
import { Commit, short } from "../../git/refs.ts";
import { findCommit, omegaClone, settingsHere } from "../pins/clones.ts";
import { omegaUrl } from "../pins/names.ts";
import { Text } from "../pins/parameters.ts";
import { PolarisPin } from "../pins/polaris-pin.ts";
import { Row } from "../plan/plan.ts";
import { lineBetween, MOST_MERGES } from "./first-parents.ts";
import { lastNight, nightsFile } from "./last-night.ts";
import { Merge } from "./values.ts";

const Args = Schema.Struct({
  from: Text.annotations({ description: "Where a history starts. Without it, the commits are tonight's" }),
  to: Text,
  every: Schema.Boolean,
  rows: Schema.Array(Row),
  chosen: Schema.Boolean.annotations({ description: "The user named the rows. If not, the first in reach is taken" }),
  polaris: PolarisPin,
  suite: Schema.String,
  debug: Schema.Boolean,
});
type Args = typeof Args.Type;

/** The commits of one row, oldest first. There are none on a night when nothing has moved. */
export const Line = Schema.Struct({
  row: Schema.String,
  site: Schema.String,
  suite: Schema.String,
  commits: Schema.Array(Merge),
  every: Schema.Boolean,
  /** Null for a history. `before` is the head that `file` had when this night began. */
  night: Schema.NullOr(
    Schema.Struct({ file: Schema.String, before: Schema.NullOr(Commit), main: Commit, pin: Commit }),
  ),
});
export type Line = typeof Line.Type;

const Value = Schema.Struct({
  rows: Schema.Array(Row),
  /** By the row's id. */
  lines: Schema.Record({ key: Schema.String, value: Line }),
  runs: Schema.Array(Schema.Struct({ ...Row.fields, row: Row, omega: Commit })),
  trees: Schema.Array(Schema.Struct({ id: Schema.String, site: Schema.String, omega: Commit })),
});

/** The id of a commit's instances, below a row or a host. */
export const idOf = (place: string, commit: string): string => `${place}/${short(commit)}`;

/** Every commit that a line's search may ask for. */
export const candidatesOf = ({ commits, night }: Line): string[] =>
  Arr.dedupe([...commits.map(({ commit }) => commit), ...(night && commits.length > 0 ? [night.pin] : [])]);

function misuse({ from, to, polaris }: Args, { goals }: TaskContext): string | undefined {
  const names = goals.map((goal) => splitSelector(goal)[0]);
  if (names.includes("nightly") && (from ?? to))
    return "nightly chooses its own commits. Leave out --from and --to, or make history alone.";
  if (!from && (to ?? names.includes("history")))
    return `history needs --from. To start at the commit that Polaris pins, add --from ${short(polaris.omega)}.`;
  return undefined;
}

const historyCommits = (clone: Repository, fromRef: string, to: string) =>
  Effect.gen(function* () {
    const from = yield* findCommit(clone, [omegaUrl], "from", fromRef);
    if (from === to) return yield* new Mistake({ message: `--from and --to are both ${short(to)}. Name two commits.` });
    const line = yield* lineBetween(clone, from, to);
    if (line) return line;
    const message = (yield* clone.contains(from, to))
      ? `--from ${fromRef} is later than --to. Swap them.`
      : `--from ${fromRef} is not among the last ${MOST_MERGES} merges of ${short(to)}. Choose one that \`git log --first-parent ${short(to)}\` shows.`;
    return yield* new Mistake({ message });
  });

/** From the last commit that a night has run. If `develop` does not have that, from the pin, or else the head alone. */
const tonight = (clone: Repository, head: string, { commit: main, omega: pin }: PolarisPin, file: string) =>
  Effect.gen(function* () {
    const last = yield* lastNight(file);
    const night = { file, before: last?.head ?? null, main, pin };
    const isUnfinished = last?.head === head && last.uncompared.length > 0;
    if (last?.head === head && last.main === main && !isUnfinished) return { commits: [], night };
    const previous = isUnfinished ? last.start : last?.commits.findLast(({ state }) => state === "ran")?.commit;
    for (const start of [previous ?? pin, pin, head]) {
      const commits = yield* lineBetween(clone, start, head);
      if (commits) return { commits, night };
    }
    return yield* Effect.dieMessage(`git does not list ${head} on its own line`);
  });

const rowsOf = ({ rows, chosen }: Args) => {
  const inReach = rows.filter(({ active }) => active);
  const missed = chosen ? rows.find(({ active }) => !active) : undefined;
  if (!missed && inReach.length > 0) return Effect.succeed(chosen ? inReach : inReach.slice(0, 1));
  const message = `${missed ? `${missed.id} is not` : "No row is"} in reach. Run this on a supported machine, or add one under [machines] in the settings.`;
  return new Mistake({ message });
};

export const merges: TaskKind<Args, typeof Value.Type, Git | Settings> = {
  name: "omega.merges",
  description: "The merges of a history or of tonight, and the rows that they are to run on.",
  version: 1,
  args: Args,
  value: Value,
  always: true,
  run: (args, context) =>
    Effect.gen(function* () {
      const message = misuse(args, context);
      if (message) return yield* new Mistake({ message });
      const { from, suite, debug, every } = args;
      const rows = yield* rowsOf(args);
      const clone = yield* omegaClone(yield* settingsHere);
      // Fetched in any case, so that a short hash from its history is known.
      const develop = yield* findCommit(clone, [omegaUrl], "to", "develop");
      const to = args.to ? yield* findCommit(clone, [omegaUrl], "to", args.to) : develop;
      const history = from && { commits: yield* historyCommits(clone, from, to), night: null };
      const lines: Record<string, Line> = {};
      const runs: (typeof Value.Type.runs)[number][] = [];
      for (const row of rows) {
        const file = nightsFile(context.state, `${row.folder}_${suite}${debug ? ".debug" : ""}`);
        const found = history || (yield* tonight(clone, to, args.polaris, file));
        const line = { row: row.id, site: row.site, suite, every, ...found };
        lines[row.id] = line;
        runs.push(...candidatesOf(line).map((omega) => ({ ...row, id: idOf(row.id, omega), row, omega })));
      }
      const trees = new Map(runs.map(({ site, omega }) => [idOf(site, omega), { site, omega }]));
      return { value: { rows, lines, runs, trees: [...trees].map(([id, tree]) => ({ id, ...tree })) } };
    }),
};
