// The `oracles.plan` task kind, which lists the cases' legs, runs and scripts.
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as Schema from "effect/Schema";
import { attempting, Mistake, type Source, type TaskKind } from "../../../graph/index.ts";
import { insistSpelt } from "../regression/spelling.ts";
import { readLegs } from "./declarations.ts";
import { PlannedLeg, Ranks } from "./leg.ts";
import { PlannedRun, runsOf } from "./runs.ts";
import { PlannedScript } from "./script.ts";
import { declarationsName, isScript, readableBy } from "./script-inputs.ts";

const Args = Schema.Struct({
  cases: Schema.Array(Schema.String).annotations({ description: "The cases whose oracles are wanted" }),
  all: Schema.Array(Schema.String).annotations({ description: "The cases that a leg may refer to" }),
  script: Schema.NonEmptyString.annotations({ description: "The name of a case's own oracle script" }),
  "look-for": Schema.optional(Schema.Array(Schema.String)).annotations({
    description: "Phrases. A script's `says` lists those that it holds, and `reaches` adds those in its helpers",
  }),
  ranks: Ranks.annotations({ description: "For legs that do not say" }),
});

const Plan = Schema.Struct({
  scripts: Schema.Array(PlannedScript),
  runs: Schema.Array(PlannedRun),
  legs: Schema.Array(PlannedLeg),
});

const largestFile = 2 ** 20;

function declarationsOf(root: string, name: string): Source | null {
  const file = join(name, declarationsName);
  insistSpelt(root, name, declarationsName);
  const stats = statSync(join(root, file), { throwIfNoEntry: false });
  if (!stats) return null;
  if (stats.size > largestFile) throw new Mistake({ message: `${file} is larger than 1 MiB. Declare fewer legs.` });
  return { file, text: new TextDecoder().decode(readFileSync(join(root, file))).replaceAll("\r\n", "\n") };
}

function scriptOf(root: string, id: string, { script: file, "look-for": phrases }: typeof Args.Type) {
  const reads = readableBy(root, id, file);
  const heldBy = (paths: readonly string[]) => {
    const texts = paths.map((path) => readFileSync(join(root, path), "utf8"));
    return phrases?.filter((phrase) => texts.some((text) => text.includes(phrase))) ?? [];
  };
  const own = join(id, file);
  const found = phrases && { says: heldBy([own]), reaches: heldBy([own, ...Object.keys(reads).filter(isScript)]) };
  return { id, file, reads, ...found };
}

function planIn(root: string, args: typeof Args.Type): typeof Plan.Type {
  const { cases, all, script, ranks } = args;
  const runs = new Map<string, PlannedRun>();
  const legs = cases.flatMap((own) => {
    const source = declarationsOf(root, own);
    return Object.entries(source ? readLegs(source, { own, cases: all, ranks }) : {}).map(([name, declared]) => {
      const [first, second = first] = runsOf(own, declared, ranks);
      for (const run of [first, second]) if (!runs.get(run.id)?.refused) runs.set(run.id, run);
      return { id: `${own}/${name}`, case: own, name, declared, first: first.id, second: second.id };
    });
  });
  const scripted = cases.filter((id) => existsSync(join(root, id, script)));
  for (const id of cases) if (!scripted.includes(id)) insistSpelt(root, id, script);
  const scripts = scripted.map((id) => scriptOf(root, id, args));
  return { scripts, runs: [...runs.values()], legs };
}

export const plan: TaskKind<typeof Args.Type, typeof Plan.Type> = {
  name: "oracles.plan",
  description: "Lists the cases' oracles: their scripts, their declared legs, and the runs that those need",
  version: 1,
  args: Args,
  value: Plan,
  run: (args, { dir }) => attempting(() => ({ value: planIn(dir, args) })),
};
