// The `omega.search` task kind, which asks for runs of a line's commits until each change has its merge.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  Failed,
  Hosts,
  openHost,
  rootOf,
  type Stop,
  splitSelector,
  type TaskContext,
  type TaskKind,
  together,
  type Wanted,
} from "../../../graph/index.ts";
import { Commit, short } from "../../git/refs.ts";
import { compareTasks, type ListedRun } from "../compare/comparison.ts";
import { Fields, listedRun } from "../compare/fields.ts";
import { configureFailure } from "../polaris/build.ts";
import { jobUnfinished, testFailure } from "../polaris/invoke.ts";
import { ranOutOfTime } from "../report/next-steps.ts";
import { counted } from "../report/objections.ts";
import { type AreAlike, nextPlaces, type Probe, runsLeft } from "./bisect.ts";
import { candidatesOf, idOf, Line } from "./merges.ts";
import { TestedCommit } from "./values.ts";

const Args = Schema.Struct({
  line: Line,
  build: Schema.String.annotations({ description: "The name of the target under `may-need` that builds each commit" }),
  suite: Schema.String.annotations({ description: "Of the one that runs it" }),
  fields: Schema.String.annotations({ description: "Of the one that lists the run's fields" }),
});
type Args = typeof Args.Type;

const Pair = Schema.Struct({ run: Fields, reference: Fields });

export const Search = Schema.Struct({
  /** Of the commits that were tried. */
  states: Schema.Record({ key: Schema.String, value: TestedCommit.fields.state }),
  /** By commit: each run with the one before it. The first is paired with itself. */
  pairs: Schema.Record({ key: Schema.String, value: Pair }),
  /** A night's head with Polaris's pin, if both ran. */
  pin: Schema.NullOr(Pair),
  /** Null if nothing ran. */
  polaris: Schema.NullOr(Commit),
});
export type Search = typeof Search.Type;

type Run = ListedRun & { readonly fields: Fields };
type Tried = Run | "does not build" | "does not start" | "does not finish";

const uncompared = (run: ListedRun, reference: ListedRun): string =>
  compareTasks(run, reference, [])
    .flatMap(({ path, result }) => (result === "not compared" || result === "differs" ? `${result} ${path}` : []))
    .sort()
    .join("\n");

/**
 * Whether nothing is to be learned between two runs: no task differs, and none has begun or ceased to be comparable. A task
 * that neither run can compare is reported as unknown, and is no reason to run every merge.
 */
export const areAlike: AreAlike<ListedRun> = (earlier, later) =>
  [earlier, later].every((run) => uncompared(run, run) === uncompared(later, earlier));

/** Only a failure that may lie with the code says something about a commit. Any other ends the search. */
function failureOf({ cause, code, reason }: Wanted, { build, suite }: Args): Exclude<Tried, Run> | undefined {
  const [name] = splitSelector(cause ?? "");
  if (name === build && code === testFailure) return "does not build";
  if (name === suite && code === jobUnfinished && ranOutOfTime(reason ?? "")) return "does not finish";
  return (name === build && code === configureFailure) || (name === suite && code === testFailure)
    ? "does not start"
    : undefined;
}

function estimate({ likely, most }: ReturnType<typeof runsLeft>, nodeHours: number | undefined, suite: string): string {
  const cost = (runs: number) =>
    `${counted(runs, "run")}${nodeHours ? ` (up to ${counted(Number((runs * nodeHours).toFixed(2)), "node-hour")})` : ""}`;
  return likely === most
    ? `Submit ${suite} for at most ${cost(most)}.`
    : `Submit ${suite} as often as the bisection needs: ${cost(likely)} can find one change, and no outcome takes over ${cost(most)}.`;
}

/** Asks for commits' runs side by side, and enters how each ended in `tried`. */
const tryCommits = (commits: readonly string[], tried: Map<string, Tried>, args: Args, context: TaskContext) =>
  Effect.gen(function* () {
    const { row, site } = args.line;
    const ends = yield* context.mayNeed.ask(commits.map((commit) => `${args.fields}:${idOf(row, commit)}`));
    const host = yield* openHost(yield* Hosts, context, site);
    const noEvidence = (commit: string, { cause, target }: Wanted) =>
      new Failed({ reason: `${cause ?? target} gave no result, which is no evidence about ${short(commit)}.` });
    const enter = ([commit, end]: readonly [string, Wanted]): Effect.Effect<unknown, Stop> => {
      const fields = end.value as Fields;
      if (end.state === "built")
        return Effect.map(listedRun(host, fields), (run) => tried.set(commit, { ...run, fields }));
      const failure = failureOf(end, args);
      if (failure === "does not build") context.mayNeed.tolerate(end.cause as string);
      return failure ? Effect.sync(() => tried.set(commit, failure)) : noEvidence(commit, end);
    };
    yield* Effect.forEach(Arr.zip(commits, ends), enter, together);
    // With no run at all, the machine or the wall time is the likelier reason why a commit does not start or finish.
    const doubtful = Arr.zip(commits, ends).find(([commit]) => tried.get(commit) !== "does not build");
    if (doubtful && [...tried.values()].every((each) => typeof each === "string"))
      return yield* noEvidence(...doubtful);
  });

function pairsOf({ commits, night }: Line, tried: ReadonlyMap<string, Tried>): Search {
  const fieldsOf = (commit = "") => {
    const run = tried.get(commit);
    return typeof run === "object" ? run.fields : undefined;
  };
  const runs = commits.flatMap(({ commit }) => Arr.fromNullable(fieldsOf(commit)).map((run) => ({ commit, run })));
  const [head, pin] = [fieldsOf(commits.at(-1)?.commit), fieldsOf(night?.pin)];
  return {
    states: Object.fromEntries(
      [...tried].map(([commit, run]) => [commit, typeof run === "string" ? run : "ran"] as const).sort(),
    ),
    pairs: Object.fromEntries(
      runs.map(({ commit, run }, index) => [commit, { run, reference: runs[index - 1]?.run ?? run }]),
    ),
    pin: head && pin ? { run: head, reference: pin } : null,
    polaris: (runs[0]?.run ?? pin)?.polaris.commit ?? null,
  };
}

export const search: TaskKind<Args, Search, Hosts> = {
  name: "omega.search",
  description: "Bisects a line of merges for those that change answers, starting from the runs that exist.",
  version: 1,
  args: Args,
  value: Search,
  gate: "submit",
  run: (args, context) =>
    Effect.gen(function* () {
      const { line } = args;
      const candidates = candidatesOf(line);
      const labelOf = (name: string, commit: string) => `${name}:${idOf(line.row, commit)}`;
      const found = yield* context.mayNeed.look(
        candidates.flatMap((commit) => [labelOf(args.suite, commit), labelOf(args.build, commit)]),
      );
      const isFree = (commit: string) =>
        found.get(labelOf(args.suite, commit)) === "exists" || found.get(labelOf(args.build, commit)) === "failed";
      const tried = new Map<string, Tried>();
      const maySubmit = yield* Effect.isSuccess(context.permit(""));
      const isAlike = line.every ? () => false : areAlike;
      const commitAt = (place: number) => line.commits[place]?.commit as string;
      const pin = candidates.filter((commit) => commit === line.night?.pin);

      for (;;) {
        const probes = line.commits.map(({ commit }): Probe<Run> => {
          const run = tried.get(commit) ?? "untested";
          return typeof run === "object" || run === "untested" ? run : "unusable";
        });
        const untried = (commits: readonly string[]) => Arr.dedupe(commits).filter((commit) => !tried.has(commit));
        const free = untried(candidates.filter(isFree));
        const ends = [commitAt(0), commitAt(probes.length - 1), ...pin];
        // The middle of a stretch is chosen only once the runs that exist have been read.
        const wanted = line.every
          ? candidates
          : free.length > 0
            ? ends
            : [...nextPlaces(probes, isAlike).map(commitAt), ...pin];
        const dear = untried(wanted).filter((commit) => !free.includes(commit));
        // Without --submit, two set-up jobs are enough to tell the cost, and all that exists counts toward it first.
        const next = maySubmit ? [...free, ...dear] : free.length > 0 ? free : dear.slice(0, 2);
        if (next.length === 0) return { value: pairsOf(line, tried) };
        yield* Effect.catchTag(tryCommits(next, tried, args, context), "Blocked", (blocked) => {
          const { state, request } = rootOf(blocked.by);
          if (state !== "withheld") return blocked;
          const { likely, most } = runsLeft(probes, isAlike);
          const beside = untried(pin).filter((commit) => !line.commits.some((merge) => merge.commit === commit)).length;
          const left = { likely: (line.every ? most : likely) + beside, most: most + beside };
          return Effect.zipRight(context.permit(estimate(left, request?.nodeHours, line.suite)), blocked);
        });
      }
    }),
};
