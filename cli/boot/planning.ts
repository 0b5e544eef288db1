// Asks about a pipeline's instances and files, without running or connecting to anything.
import {
  expandStatic,
  located,
  Mistake,
  namedOutputs,
  Owners,
  type Pipeline,
  type Settled,
  selectorsFor,
} from "../../graph/index.ts";

interface Asked {
  readonly pipeline: Pipeline;
  readonly params: Settled;
}

type Context = Parameters<typeof expandStatic>[0];

async function planning<A>({ pipeline, params }: Asked, ask: (context: Context) => A): Promise<A> {
  const caller = { params: params.values, env: process.env };
  try {
    return ask({ ...caller, pipeline, globs: new Map(), listings: new Map(), owners: new Owners() });
  } catch (error) {
    throw error instanceof Mistake ? await located(pipeline, error) : error;
  }
}

/** The instances of each target whose `for` needs no other target's value. */
export const familiesOf = (asked: Asked): Promise<ReturnType<typeof expandStatic>> => planning(asked, expandStatic);

export const goalsFor = (asked: Asked, words: readonly string[]): Promise<string[]> =>
  planning(asked, (context) => selectorsFor(context, words, process.cwd()));

export const outputsOf = (asked: Asked): Promise<string[]> =>
  planning(asked, (context) => namedOutputs(context, expandStatic(context), process.cwd()));
