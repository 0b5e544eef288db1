import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Mistake } from "../graph/errors.ts";
import { type Outcome, rootOf, valueIn } from "../graph/outcome.ts";
import { Control, speaksFor } from "../tasks/control/finding.ts";
import { omegaClone, settingsHere } from "../tasks/pins/clones.ts";
import { Pin } from "../tasks/pins/pin.ts";
import { Suite } from "../tasks/polaris/suite.ts";
import { type Differences, describeDifferences } from "./diffs-text.ts";
import type { Invocation } from "./invocation.ts";
import { foresee, perform } from "./perform.ts";

const resultOf = <A>(schema: Schema.Schema<A>, outcome: Outcome | undefined): A | null => {
  const value = outcome && valueIn(outcome);
  return Schema.is(schema)(value) ? value : null;
};

const rowOf = ({ target }: Outcome): string => target.slice("suite:".length);

/** What the base branch has gained since the baseline, newest first. Null if this computer's clone cannot tell. */
const mergesSince = ({ baseline, base_head }: Pin) =>
  Effect.flatMap(settingsHere, omegaClone).pipe(
    Effect.flatMap((clone) =>
      clone.text([
        "log",
        "--first-parent",
        "--no-show-signature",
        "--format=%H %s",
        `${baseline.commit}..${base_head}`,
      ]),
    ),
    Effect.map((log) =>
      [...log.matchAll(/^(\w+) (.*)/gm)].map(([, commit = "", subject = ""]) => ({ commit, subject })),
    ),
    Effect.orElseSucceed(() => null),
  );

const survey = (invocation: Invocation) =>
  Effect.gen(function* () {
    const pr = invocation.params.subject;
    if (!pr) return yield* new Mistake({ message: "Differences are those of a pull request. Name it with --pr." });
    const asked = invocation.targets.map((row) => row.replace(/^suite:/, ""));
    const { outcomes } = yield* foresee(invocation, ["pin", "suite", ...asked.map((row) => `control:${row}`)]);
    const pin = resultOf(Schema.typeSchema(Pin), outcomes.get("pin"));
    const suites = [...outcomes.values()]
      .filter(({ target }) => target.startsWith("suite:"))
      .sort((a, b) => a.target.localeCompare(b.target));
    const chosen = suites.filter((outcome) => outcomes.has(`control:${rowOf(outcome)}`));
    if (!pin || chosen.length === 0) {
      return yield* new Mistake({ message: `Nothing has run yet. Start with: omega-pipeline make report --pr ${pr}` });
    }
    const rows = chosen.map((outcome): Differences["rows"][number] => {
      const row = rowOf(outcome);
      const suite = resultOf(Suite, outcome);
      const command = (target: string) => `omega-pipeline make ${target}:${row} --pr ${pr} --submit`;
      if (!suite) {
        const { target, state, reason } = rootOf(outcome);
        return { row, finished: false, reason: `${target} is ${state}: ${reason}`, next: command("suite") };
      }
      const latest = resultOf(Control, outcomes.get(`control:${row}`));
      const control = latest && speaksFor(latest, suite) ? latest : null;
      const others = suites.filter((other) => other !== outcome);
      const paths = new Set([...suite.tasks.differing, ...(control?.tasks ?? []).map(({ path }) => path)]);
      const tasks = [...new Set([...paths, ...suite.tasks.failed])].map((path) => ({
        path,
        failed: suite.tasks.failed.includes(path),
        variables: suite.norms?.[path] ?? {},
        cause: control?.tasks.find((task) => task.path === path)?.cause ?? null,
        also: others.filter((other) => resultOf(Suite, other)?.tasks.differing.includes(path)).map(rowOf),
      }));
      const { missing, failedInBaseline, notInBaseline } = suite.tasks;
      return {
        ...{ row, finished: true, dir: suite.dir, baseline: suite.baseline?.dir ?? null, tasks },
        uncompared: [...missing, ...failedInBaseline, ...notInBaseline],
        unknownRows: others.filter((other) => !resultOf(Suite, other)?.baseline).map(rowOf),
        control: control && { dir: control.dir, merged: control.merged },
        next: control || tasks.length === 0 ? null : command("control"),
      };
    });
    const { base_branch: branch, base_head: base } = pin;
    return { branch, base, baseline: pin.baseline.commit, merges: yield* mergesSince(pin), rows } satisfies Differences;
  });

export async function diffsCommand(invocation: Invocation): Promise<number> {
  const seen = await perform(invocation, survey(invocation));
  if (!seen) return 130;
  process.stdout.write(invocation.options.json ? `${JSON.stringify(seen.value)}\n` : describeDifferences(seen.value));
  return seen.value.rows.every(({ finished }) => finished) ? 0 : 4;
}
