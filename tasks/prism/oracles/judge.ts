// The `oracles.judge` task kind, which judges one leg from its runs.
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, messageOf, readIfThere, type TaskKind, type Wanted } from "../../../graph/index.ts";
import { ghostWidthIn, stepOf } from "../digest/checkpoints.ts";
import { visitDatasets } from "../digest/visit.ts";
import { Checks, checkOf, RunResult, runFailureOf } from "../regression/schema.ts";
import type { Evidence } from "./evidence.ts";
import { PlannedLeg } from "./leg.ts";
import { judgeLeg } from "./verdict.ts";

const Args = Schema.Struct({ leg: PlannedLeg.annotations({ description: "One of the `legs` of `oracles.plan`" }) });

function evidenceOf(ran: RunResult): Evidence {
  const mishap = runFailureOf(ran)?.replace(/^the run /, "");
  const ngc = ghostWidthIn(ran.dir);
  return {
    dir: ran.dir,
    log: ran.log,
    basenames: ran.basenames,
    ending: mishap ? { how: ran.ending === "exit" ? "exit" : "killed", text: mishap } : null,
    ghosts: ngc,
    read: readIfThere,
    checkpoints: ran.checkpoints.map((name) => ({
      path: join(ran.dir, name),
      step: Number(stepOf(name)),
      visit: (only, visitor) => visitDatasets(join(ran.dir, name), visitor, { ngc, only }),
    })),
  };
}

async function problemsOf({ declared, first, second }: PlannedLeg, wants: readonly Wanted[]): Promise<string[]> {
  const unrun = wants.filter(({ state }) => state !== "built");
  if (unrun.length > 0) return unrun.map(({ cause, target, reason }) => `${cause ?? target} did not run: ${reason}`);
  const evidence = (id: string) =>
    evidenceOf(Schema.decodeUnknownSync(RunResult)(wants.find((run) => run.id === id)?.value));
  const measures = await judgeLeg(declared, evidence(first), evidence(second));
  return measures.filter(({ holds }) => !holds).map(({ text }) => text);
}

export const judge: TaskKind<typeof Args.Type, Checks> = {
  name: "oracles.judge",
  description: "Judges a leg that an oracles.yaml declares, by the runs that it `wants`",
  version: 2,
  args: Args,
  value: Checks,
  run: ({ leg }, { wants }) =>
    Effect.tryPromise({
      try: async () => {
        const problems = await problemsOf(leg, wants);
        return { value: { checks: [checkOf(leg.case, `oracle ${leg.name}`, problems)] } };
      },
      catch: (error) => new Failed({ reason: messageOf(error) }),
    }),
};
