// The `diffs` command: gathers how rows' suites differ from their baselines.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Mistake, type Outcome, rootOf, valueIn } from "../../../graph/index.ts";
import type { Answer, CommandServices, QueryCall } from "../../family.ts";
import { type CheckedSuite, checkedSuite, comparedTask } from "../compare/checked-suite.ts";
import { Comparison } from "../compare/comparison.ts";
import { Control, isControlOf } from "../control/finding.ts";
import { type Pull, pullAsked, pullFlag } from "../pins/names.ts";
import { Pin } from "../pins/pin.ts";
import { Suite } from "../polaris/suite.ts";
import { mergesSince } from "../report/background.ts";
import { type Differences, describeDifferences, type Row } from "./text.ts";

const resultOf = <A>(schema: Schema.Schema<A>, outcome: Outcome | undefined): A | null => {
  const value = outcome && valueIn(outcome);
  return Schema.is(schema)(value) ? value : null;
};

/** A row's suite, if that has finished. */
interface Run {
  readonly row: string;
  readonly outcome: Outcome;
  readonly suite: CheckedSuite | null;
  readonly differing: ReadonlySet<string>;
}

function runOf(outcome: Outcome, outcomes: ReadonlyMap<string, Outcome>): Run {
  const row = outcome.target.slice("suite:".length);
  const ran = resultOf(Suite, outcome);
  const suite = ran && checkedSuite(ran, resultOf(Comparison, outcomes.get(`compare:${row}`)));
  return {
    row,
    outcome,
    suite,
    differing: new Set(suite ? [...suite.tasks.differing, ...suite.tasks.missing] : []),
  };
}

function whyUnfinished(outcome: Outcome): string {
  const { target, state, reason, failedBefore, job, unreachable, mistake } = rootOf(outcome);
  if (state === "skipped") return "it is not tested from here";
  if (failedBefore) return `${target} failed: ${failedBefore}`;
  if (unreachable || mistake) return reason;
  return job ? `${reason}, for ${target}` : "it has yet to be run";
}

function rowOf({ row, outcome, suite }: Run, others: readonly Run[], latest: Control | null, pull: Pull): Row {
  const command = (target: string) => `omega-pipeline make ${target}:${row} ${pullFlag(pull)} --submit`;
  if (!suite) {
    const next = rootOf(outcome).state === "skipped" ? null : command("suite");
    return { row, finished: false, reason: whyUnfinished(outcome), next };
  }
  const control = latest && isControlOf(latest, suite) ? latest : null;
  const causes = new Map(control?.tasks.map(({ path, cause }) => [path, cause]));
  const { differing, missing, failedInBaseline, notInBaseline } = suite.tasks;
  const failed = new Set(suite.tasks.failed);
  const tasks = [...new Set([...differing, ...missing, ...causes.keys(), ...failed])].map((path) => ({
    path,
    failed: failed.has(path),
    variables: suite.norms?.[path] ?? {},
    fields: comparedTask(suite, path)?.differences ?? [],
    gaps: comparedTask(suite, path)?.gaps ?? [],
    cause: causes.get(path) ?? null,
    also: others.filter((other) => other.differing.has(path)).map((other) => other.row),
  }));
  return {
    row,
    finished: true,
    dir: suite.dir,
    baseline: suite.baseline?.dir ?? null,
    tasks,
    uncompared: [...failedInBaseline, ...notInBaseline, ...(suite.unconfirmed ?? [])],
    compare: suite.baseline && !suite.comparison ? `omega-pipeline make compare:${row} ${pullFlag(pull)}` : null,
    unknownRows: others.filter((other) => !other.suite?.baseline).map((other) => other.row),
    control: control && { dir: control.dir, merged: control.merged },
    next: control || pull.project || tasks.length === 0 ? null : command("control"),
  };
}

const survey = ({ args, params, dryRun }: QueryCall) =>
  Effect.gen(function* () {
    const pull = pullAsked(params);
    if (!params.subject)
      return yield* new Mistake({ message: "Differences are those of a pull request. Name it with --pr." });
    const asked = args.map((row) => row.replace(/^suite:/, ""));
    const outcomes = yield* dryRun(["pin", "suite", "compare", ...asked.map((row) => `control:${row}`)]).pipe(
      // The user named rows, so reword the engine's error, which speaks of targets.
      Effect.mapError(
        ({ message }) =>
          new Mistake({ message: message.replaceAll("control:", "").replace("not a target", "not a row") }),
      ),
    );
    const pin = resultOf(Schema.typeSchema(Pin), outcomes.get("pin"));
    const runs = [...outcomes.values()]
      .filter(({ target }) => target.startsWith("suite:"))
      .sort((a, b) => a.target.localeCompare(b.target))
      .map((outcome) => runOf(outcome, outcomes));
    const chosen = runs.filter(({ row }) => outcomes.has(`control:${row}`));
    if (!pin || chosen.length === 0) {
      return yield* new Mistake({
        message: `Nothing has run yet. Start with: omega-pipeline make report ${pullFlag(pull)}`,
      });
    }
    // `cause` waits for a control that is a goal, so it takes a dry run of its own.
    const lacking = chosen.filter(({ row, suite }) => suite && !resultOf(Control, outcomes.get(`control:${row}`)));
    const causes = lacking.length > 0 ? yield* dryRun(lacking.map(({ row }) => `cause:${row}`)) : undefined;
    const controlOf = ({ row }: Run) =>
      resultOf(Control, outcomes.get(`control:${row}`)) ?? resultOf(Control, causes?.get(`cause:${row}`));
    const rows = chosen.map((run) => {
      const others = runs.filter((other) => other !== run);
      return rowOf(run, others, controlOf(run), pull);
    });
    const { base_branch: branch, base_head: base } = pin;
    return {
      branch,
      base,
      baseline: pin.project ? base : pin.baseline.commit,
      merges: pin.project ? [] : yield* mergesSince(pin.baseline.commit, base),
      rows,
    } satisfies Differences;
  });

export const diffs = (call: QueryCall): Effect.Effect<Answer, Mistake, CommandServices> =>
  Effect.map(survey(call), (found) => ({
    json: found,
    text: describeDifferences(found),
    exitStatus: found.rows.every(({ finished }) => finished) ? 0 : 4,
  }));
