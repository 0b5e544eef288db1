// A runner whose files and records are in memory. It waits for slots, locks and timeouts with the engine's own code.
import * as Effect from "effect/Effect";
import type { Command } from "../../graph/build/command.ts";
import { damageBetween, filesInPlace, onlyMissing } from "../../graph/model/clearing.ts";
import { Failed } from "../../graph/model/errors.ts";
import { type Json, sha256 } from "../../graph/model/json.ts";
import { takesIn, under } from "../../graph/model/patterns.ts";
import type { ResultRecord } from "../../graph/model/record.ts";
import { inTime, Workspace } from "../../graph/runners/local/workspace.ts";
import type { Host } from "../../graph/services/host.ts";
import type { Attempt, Runner, Runners } from "../../graph/services/runner.ts";
import type { ResolvedTarget } from "../../graph/services/target.ts";
import { namesOf } from "../../graph/services/target.ts";
import { MemoryDisk } from "./memory-disk.ts";

/** What outlasts a command. */
export class Place {
  readonly disk = new MemoryDisk();
  readonly records = new Map<string, ResultRecord>();
  /** Outputs by their hash. */
  readonly stored = new Map<string, string>();
  /** The targets on which an earlier command has started work. */
  readonly underWay = new Set<string>();
}

/** Is told of each call on a runner, such as `claim a`. */
type Report = (call: string) => Effect.Effect<void>;

const notFaked = () => Effect.die(new Error("The fake runner cannot do this"));

/**
 * Runs commands separated by `;`: `sleep SECONDS`, `false`, and these, which end in `> FILE` or `> $VALUE`: `echo WORD`,
 * `cat FILE...`, `cc FILE...` (the same, but a tool) and `wc FILE...`. `pause N` lets other fibers have N turns.
 */
const interpret = (disk: MemoryDisk, cwd: string, script: string) =>
  Effect.gen(function* () {
    let value: Json = null;
    for (const line of script.split(";")) {
      const [words, to] = line.split(">").map((part) => part.trim());
      const [program, ...args] = words!.split(" ");
      if (program === "false") return yield* new Failed({ reason: "it exited with status 1" });
      if (program === "sleep") yield* Effect.sleep(Number(args[0]) * 1000);
      if (program === "pause") yield* Effect.repeatN(Effect.yieldNow(), Number(args[0]));
      if (to === undefined) continue;
      const parts = program === "echo" ? args : args.map((path) => disk.read(under(cwd, path)));
      if (parts.includes(undefined)) return yield* new Failed({ reason: `${words}: no such file` });
      const text = program === "wc" ? String(parts.join("").length) : parts.join("");
      if (to === "$VALUE") value = text;
      else disk.write(under(cwd, to), text);
    }
    return value;
  });

function fakeRunner(place: Place, report: Report, workspace: Workspace, target: ResolvedTarget): Runner {
  const { disk, records, stored, underWay } = place;
  const { label, limits, outputs } = target;
  const { dir: cwd, state } = workspace.command.pipeline;
  const files = workspace.filesOn(disk);
  const call = <A, E, R>(name: string, effect: Effect.Effect<A, E, R>) =>
    Effect.zipRight(report(`${name} ${label}`), effect);
  const act = <A>(name: string, action: () => A) => call(name, Effect.sync(action));
  const host: Pick<Host, "read" | "write"> = {
    read: (path) => Effect.sync(() => disk.read(path) ?? null),
    write: (path, text) => Effect.sync(() => disk.write(path, text)),
  };
  return {
    host: Effect.succeed(host as Host),
    state,
    cwd,
    files,
    path: "/bin",
    whereabouts: { isLocal: true, host: target.on },
    observe: (key) =>
      Effect.gen(function* () {
        yield* report(`observe ${label}`);
        const record = records.get(key.hash) ?? null;
        const previous = [...records.values()].findLast((each) => each.target === label && each !== record);
        if (underWay.has(label)) return { record, previous, underWay: "started", hasBegun: true };
        if (!record) return { record, previous };
        const present = yield* files.look(filesInPlace(cwd, outputs, record));
        const damage = damageBetween(record.outputs, present);
        const missing = damage ? onlyMissing(record.outputs, present) : undefined;
        const excused = missing?.every(takesIn(target.temporary)) ? missing : undefined;
        const restorable = Object.values(record.outputs).every((hash) => stored.has(hash));
        return { record, previous, damage, restorable, excused };
      }),
    foresee: () => Effect.succeed({}),
    claim: () =>
      workspace
        .hold(target, namesOf(limits.locks), limits.cores)
        .pipe(
          Effect.zipRight(Effect.addFinalizer(() => report(`release ${label}`))),
          Effect.zipRight(report(`claim ${label}`)),
        ),
    restore: (record) =>
      act("restore", () => {
        for (const [path, hash] of Object.entries(record.outputs)) disk.write(under(cwd, path), stored.get(hash)!);
        files.changed();
      }),
    begin: ({ key, marks, tools: guessing, rerun, decision }) =>
      act("begin", (): Attempt => {
        const tools = Effect.runSync(guessing);
        underWay.delete(label);
        if (rerun) records.delete(key.hash);
        for (const path of outputs) disk.remove(under(cwd, path));
        return {
          dir: cwd,
          marks: Effect.succeed(marks),
          tools,
          resumed: false,
          step: notFaked,
          patiently: (look) => look,
          progress: () => {},
          script: (script) => call(decision.do, interpret(disk, cwd, script)),
          supervise: (work) => inTime(target, work),
          strayInput: () => Effect.succeed(undefined),
          commit: (record) =>
            act("commit", () => {
              for (const path of Object.keys(record.outputs)) {
                const text = disk.read(under(cwd, path))!;
                if (!takesIn(target.temporary)(path)) stored.set(sha256(text), text);
              }
              records.set(record.key, record);
              return record;
            }),
          fail: () => act("fail", () => ({ isWitnessed: true })),
        };
      }),
    save: notFaked,
    discard: (_, paths) =>
      act("discard", () => {
        for (const path of paths) disk.remove(under(cwd, path));
      }),
  };
}

export const fakeRunners = (place: Place, report: Report) => (command: Command) =>
  Effect.gen(function* () {
    const workspace = new Workspace(command, { run: notFaked });
    yield* Effect.addFinalizer(() => Effect.sync(() => workspace.locks.close()));
    return {
      open: (target) => Effect.sync(() => fakeRunner(place, report, workspace, target)),
      retire: notFaked,
      shared: undefined,
      filesHere: workspace.filesOn(),
    } satisfies Runners;
  });
