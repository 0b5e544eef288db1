// Saves a directory as the baseline in use.
import { availableParallelism, cpus } from "node:os";
import * as Effect from "effect/Effect";
import { attempting, Failed, type Stop, type Stores, type Version } from "../../graph/index.ts";
import type { Git } from "../../resources/git.ts";
import { commitOf, insistOnDefaultBranch, type Origin } from "./branch.ts";
import type { Fetching } from "./fetch.ts";
import type { Caller } from "./messages.ts";
import { type Listed, listed, openAll, saveToAll } from "./stores.ts";
import { Tree } from "./tree.ts";

export interface Blessing extends Fetching, Origin {
  readonly commit?: string | null | undefined;
}

export interface Blessed {
  readonly saved: readonly Listed[];
  readonly notes: Version["notes"];
  readonly summary: string;
}

export const bless = (caller: Caller, args: Blessing): Effect.Effect<Blessed, Stop, Stores | Git> =>
  Effect.gen(function* () {
    const { name, image } = args;
    const stores = yield* openAll(args);
    yield* insistOnDefaultBranch(caller.dir, args, "bless");
    const tree = yield* attempting(() => new Tree(caller.dir, args.dir));
    if (yield* attempting(() => tree.isEmpty())) {
      return yield* new Failed({
        reason: `${tree.path} is missing or holds no files. Generate the baseline there first`,
      });
    }
    const commit = args.commit || (yield* commitOf(caller.dir, args));
    // Every store is asked before any is written, so that one that is down does not leave them disagreeing.
    const inUse = yield* Effect.forEach(stores, (store) => store.current(name));
    const plan = stores.map(({ url }, at) => {
      const place = inUse[at] ? `in place of ${inUse[at].id}` : "its first version";
      return `save ${tree.path} as ${name} in ${url}, ${place}`;
    });
    // Name the replaced version by its date, which is the same in every store. Its id is not.
    const replaces = inUse.find(Boolean)?.notes.date;
    yield* caller.permit([...plan, `record commit ${commit}${image ? ` and image ${image}` : ""}`].join("\n"));
    const contents = yield* attempting(() => tree.contents());
    const notes = {
      commit,
      date: new Date().toISOString(),
      ...(image && { image }),
      cpu: cpus()[0]?.model.trim() || "unknown",
      cores: `${availableParallelism()}`,
      contents,
      ...(replaces && { replaces }),
    };
    const saved = (yield* saveToAll(caller, stores, name, tree, { notes })).map(listed);
    const summary = saved.map(({ store, version }) => `blessed ${name} ${version} in ${store}`).join("\n");
    return { saved, notes, summary };
  });
