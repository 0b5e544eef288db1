// Runs one action of the `baseline` command and prints its result.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { reasonOf, type Stop, type Stores, Withheld } from "../../graph/index.ts";
import { type Git, gitLayer } from "../../resources/git.ts";
import { storesLayer } from "../../resources/stores/layer.ts";
import { annotate, type Caller } from "./messages.ts";

export { bless } from "./bless.ts";
export { fetchBaseline } from "./fetch.ts";
export { log, prune, rollback } from "./history.ts";

export type Act = Effect.Effect<{ readonly summary: string }, Stop, Stores | Git>;

/** Does one thing to a baseline outside any pipeline, prints how it went, and gives the exit status. */
export async function perform(
  flags: { json?: boolean; bless?: boolean },
  act: (caller: Caller) => Act,
): Promise<number> {
  const caller: Caller = {
    dir: process.cwd(),
    note: (text) => console.error(text),
    permit: (action) => (flags.bless ? Effect.void : Effect.fail(new Withheld({ gate: "bless", action }))),
  };
  const interruption = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => interruption.abort());
  const program = act(caller).pipe(Effect.provide([storesLayer, gitLayer]), Effect.either);
  const ended = await Effect.runPromise(program, { signal: interruption.signal }).catch((error) => {
    if (!interruption.signal.aborted) throw error;
  });
  if (!ended) return 130;
  const print = (json: object, text: string) => console.log(flags.json ? JSON.stringify(json) : text);
  if (Either.isRight(ended)) {
    print(ended.right, ended.right.summary);
    return 0;
  }
  const stop = ended.left;
  if (stop._tag === "Withheld") {
    print({ gate: stop.gate, action: stop.action }, `Nothing was changed. With --bless, this would:\n${stop.action}`);
    return 3;
  }
  const error = stop._tag === "Blocked" ? stop.by.reason : reasonOf(stop);
  console.error(`error: ${error}`);
  annotate("error", error);
  if (flags.json) print({ error }, "");
  return stop._tag === "Mistake" ? 2 : 1;
}
