// Runs a family's own command that reads a pipeline's results, and prints its answer.
import * as Effect from "effect/Effect";
import type { Query } from "../../tasks/family.ts";
import type { Invocation } from "../boot/invocation.ts";
import { foresee, perform } from "../boot/perform.ts";

export const queryCommand =
  (query: Query) =>
  async (invocation: Invocation): Promise<number> => {
    const { targets: args, params, options } = invocation;
    const ask = await query.load();
    const dryRun = (goals: readonly string[]) => Effect.map(foresee(invocation, goals), ({ outcomes }) => outcomes);
    const answer = (await perform(invocation, ask({ args, params, dryRun })))?.value;
    if (!answer) return 130;
    process.stdout.write(options.json ? `${JSON.stringify(answer.json)}\n` : answer.text);
    return answer.exitStatus;
  };
