// `accept`: keeps a target's present result under its new key, on the user's word that the change does not matter.

import * as Effect from "effect/Effect";
import { keepRecord } from "../history/fetched.ts";
import { attempting, Mistake, type Stop } from "../model/errors.ts";
import { find } from "../model/files.ts";
import { changesBetween, type Ingredients } from "../model/key.ts";
import type { Ending } from "../model/outcome.ts";
import { takesIn } from "../model/patterns.ts";
import type { ResultRecord } from "../model/record.ts";
import type { ResolvedTarget } from "../services/target.ts";
import { explainChanges, keepListings, unfold } from "./explain.ts";
import { guessTools, type KeyedTarget } from "./key.ts";
import { asLatest } from "./notes.ts";
import { observeAndDecide } from "./plan.ts";
import { present, publishPlace } from "./record.ts";

const refuse = ({ label }: ResolvedTarget, why: string): Mistake =>
  new Mistake({ message: `${label} cannot be accepted: ${why}.` });

export const accept = (keyed: KeyedTarget): Effect.Effect<Ending, Stop> =>
  Effect.gen(function* () {
    const { build, node, target, runner, key } = keyed;
    const { journal, pipeline } = build.command;
    const { run: script, uses, outward } = target.definition;
    if (script === undefined)
      return yield* refuse(
        target,
        uses
          ? "only a run script's result can be accepted, and this target has uses. Build it with make"
          : "it runs nothing. Name the targets that do",
      );
    if (outward)
      return yield* refuse(
        target,
        `it is outward, so it is up to date only once it has really acted. Run make with --${outward}`,
      );
    const plan = yield* observeAndDecide(keyed);
    const { decision, observed } = plan;
    if (decision.do === "cached") {
      node.evaluation = { ...node.evaluation, absent: decision.absent };
      return yield* present(keyed, "cached", decision.reason, decision.record);
    }
    if (observed.underWay === "started")
      return yield* refuse(target, "it is being built. Let make finish it, or cancel it first");

    const observe = (hash: string, ingredients: Ingredients) =>
      runner.observe({ hash, ingredients, released: Effect.succeed({ hash, isEquivalent: true, blindSince: 0 }) });
    const ownKey = journal.get(target.label)?.keys?.[build.command.paramsDigest];
    const own = ownKey === undefined ? null : (yield* observe(ownKey, key.ingredients)).record;
    const last = observed.previous ?? observed.record;
    // The last result is for other parameters if it differs where the one for these does not.
    const isForOthers = changesBetween(last?.ingredients ?? {}, key.ingredients).some(
      ({ name, after }) => own && own.ingredients[name] === after,
    );
    const latest = isForOthers ? own : last;
    if (!latest) return yield* refuse(target, "this computer knows no earlier result of it. Use make");
    const { record: before, damage, excused } = yield* observe(latest.key, latest.ingredients);
    if (!before || (damage && !excused)) return yield* refuse(target, `${damage ?? "its record is gone"}. Use make`);
    const isDeclared = takesIn(target.outputs);
    const { unmatched } = yield* runner.files.look(find(runner.cwd, target.outputs, "outputs"));
    const other =
      unmatched.find((pattern) => !excused?.some(takesIn([pattern]))) ??
      Object.keys(before.outputs).find((path) => !isDeclared(path));
    if (other)
      return yield* refuse(
        target,
        `its outputs are no longer those that it made (${other} differs), so it has to run. Use make`,
      );

    const tools = yield* guessTools(keyed, yield* target.recipe);
    const changedTools = changesBetween(before.tools ?? {}, tools).filter(({ before, after }) => before && after);
    const changes = [
      ...unfold(keyed, changesBetween(before.ingredients, key.ingredients)),
      ...changedTools.map((change) => ({ ...change, name: `tool ${change.name}` })),
    ];
    if (changes.length === 0)
      return yield* refuse(target, `there is no change to accept. It has to run because ${plan.reason}. Use make`);
    const accepted = explainChanges(target, changes);
    const after = Object.fromEntries(target.after.map(({ label, attempt }) => [label, attempt]));
    const record: ResultRecord = {
      ...before,
      format: 2,
      pipeline: before.pipeline ?? pipeline.identity.name,
      key: key.hash,
      ingredients: key.ingredients,
      tools,
      accepted,
      after,
    };
    yield* runner.save(record);
    if (runner.keptHere?.())
      yield* Effect.flatMap(runner.host, ({ root }) => attempting(() => keepRecord(pipeline, root, record)));
    keepListings(keyed);
    journal.update(target.label, {
      ...asLatest(build.command, target.label, key.hash),
      tried: key.hash,
      failure: undefined,
    });
    publishPlace(keyed, record);
    node.evaluation = { ...node.evaluation, changes, absent: excused, restsOnAccepted: true };
    return { state: "cached", reason: `accepted, although ${accepted}`, record };
  });
