// Runs a plain target: one with no `on`, `dir` or `job`. It runs beside the pipeline file and ends with the command,
// and its outputs are kept by content.

import { mkdirSync, rmSync, statSync } from "node:fs";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { Scope as EffectScope } from "effect/Scope";
import { noteUse } from "../../history/uses.ts";
import {
  damageBetween,
  emptiedBy,
  filesInPlace,
  insistNotRead,
  linksInTheWay,
  onlyMissing,
  sortOut,
  untouched,
} from "../../model/clearing.ts";
import { attempting, type HostError, type Mistake, Restart, type Stop } from "../../model/errors.ts";
import { type Contents, hashIn } from "../../model/files.ts";
import type { Json } from "../../model/json.ts";
import type { Key } from "../../model/key.ts";
import { bytesOf } from "../../model/names.ts";
import type { Whereabouts } from "../../model/outcome.ts";
import { parentsOf, quoteName, relativeTo, takesIn, under } from "../../model/patterns.ts";
import type { ResultRecord } from "../../model/record.ts";
import { scriptFailure } from "../../model/script.ts";
import { checkValueSize, parseValue } from "../../model/value.ts";
import { ownedPath } from "../../plan/owners.ts";
import type { Files } from "../../services/files.ts";
import { fileNameFor, quietly, readIfThere } from "../../services/fs.ts";
import type { Host } from "../../services/host.ts";
import { readRecord } from "../../services/local-files.ts";
import { tailOf } from "../../services/log-tail.ts";
import type { Attempt, Observation, Order, Readers, Runner } from "../../services/runner.ts";
import { smallFilesIn } from "../../services/small-files.ts";
import { namesOf, type ResolvedTarget, secretsOf, type TargetKey } from "../../services/target.ts";
import type { Step } from "../../services/task.ts";
import { clearAway, giveBack, removeEmptied, removeIfEmpty, type SetAside } from "./clear.ts";
import { claimOn } from "./locks.ts";
import { upgradePlain } from "./upgrade.ts";
import { inTime, type Workspace } from "./workspace.ts";

export class LocalRunner implements Runner {
  readonly state: string;
  readonly cwd: string;
  readonly files: Files;
  readonly path: string;
  whereabouts: Whereabouts = { isLocal: true };
  /** Of the last observation. */
  #key: Key | undefined;
  #records: (ResultRecord | null | undefined)[] = [];
  #giveSlotsBack = (): void => {};

  constructor(
    private readonly workspace: Workspace,
    private readonly target: ResolvedTarget,
  ) {
    this.state = workspace.command.pipeline.state;
    this.cwd = workspace.command.pipeline.dir;
    this.files = workspace.filesOn();
    this.path = workspace.path;
  }

  get host(): Effect.Effect<Host> {
    return this.workspace.command.hosts.here(this.cwd);
  }

  #record(key: string | undefined): ResultRecord | null {
    return key ? readRecord(this.state, key) : null;
  }

  #log(suffix = ""): string {
    return `${this.state}/logs/${this.#key?.hash.slice(0, 24)}${suffix}.log`;
  }

  observe(key: TargetKey): Effect.Effect<Observation, Stop> {
    const { command, store } = this.workspace;
    const observing = (record: ResultRecord | null): Effect.Effect<Observation, Stop> => {
      const last = command.journal.get(this.target.label);
      const previous = (last?.key !== key.hash && this.#record(last?.key)) || undefined;
      [this.#key, this.#records] = [key, [record, previous]];
      if (!record)
        return Effect.succeed({ record, previous, failure: last?.tried === key.hash ? last.failure : undefined });
      this.whereabouts = { isLocal: true, log: record.log && under(this.state, record.log) };
      return Effect.map(this.files.look(filesInPlace(this.cwd, this.target.outputs, record)), (present) => {
        const damage = damageBetween(record.outputs, present);
        const isAtHand = ([path, content]: [string, string]) => present[path] === content || store.holds(content);
        const missing = damage ? onlyMissing(record.outputs, present) : undefined;
        return {
          record,
          previous,
          damage,
          excused: missing?.every(takesIn(this.target.temporary)) ? missing : undefined,
          restorable: damage !== undefined && Object.entries(record.outputs).every(isAtHand),
        };
      });
    };
    return Effect.suspend(() => {
      const record = this.#record(key.hash);
      const isCurrent = record ? record.format === 2 : !command.pipeline.identity.hadState;
      return isCurrent ? observing(record) : Effect.flatMap(upgradePlain(command, key, record), observing);
    });
  }

  foresee(): Effect.Effect<object> {
    return Effect.sync(() => {
      const isRunning = this.workspace.locks.isAtWork(this.target.label);
      if (isRunning) this.whereabouts = { isLocal: true, detached: true, log: this.#log() };
      const last = this.workspace.command.journal.get(this.target.label);
      return { failedBefore: !isRunning && last?.tried === this.#key?.hash ? last?.failure : undefined };
    });
  }

  claim(): Effect.Effect<void, Stop, EffectScope> {
    const { label, limits } = this.target;
    return Effect.map(
      this.workspace.hold(this.target, [claimOn(label), ...namesOf(limits.locks)], limits.cores),
      (giveBack) => {
        this.#giveSlotsBack = giveBack;
      },
    );
  }

  /** Takes these files away, so that none can pass for new. */
  #clear(present: Contents, { inputs, leftovers }: Pick<Order, "inputs" | "leftovers">): Effect.Effect<SetAside, Stop> {
    const { workspace, target, cwd } = this;
    const paths = Object.keys(present);
    if (paths.length === 0) return Effect.succeed([]);
    return Effect.flatMap(this.files.look(untouched(cwd, leftovers)), (left) =>
      attempting(() => {
        workspace.command.owners.insistAlone(
          target,
          paths.map((path) => ownedPath(undefined, quoteName(path))),
        );
        insistNotRead(present, inputs);
        const isOurs = (path: string, content: string) =>
          content === "dir" ||
          left.has(path) ||
          this.#records.some((record) => record?.outputs[path] === content) ||
          (hashIn(content) !== undefined && workspace.store.holds(content));
        const setAside = clearAway(workspace, target.label, present, sortOut(present, isOurs));
        removeEmptied(cwd, target.outputs, present);
        return setAside;
      }),
    );
  }

  restore(record: ResultRecord, order: Pick<Order, "inputs" | "leftovers">): Effect.Effect<void, Stop | Restart> {
    return Effect.gen(this, function* () {
      const { cwd, files, target } = this;
      const present = yield* files.look(filesInPlace(cwd, target.outputs, record));
      const missing = Object.entries(record.outputs).filter(
        ([path, content]) => present[path] !== content || content === "dir",
      );
      const links = yield* files.look(
        linksInTheWay(
          cwd,
          target.outputs,
          missing.map(([path]) => path),
        ),
      );
      const wrong = Object.entries(present).filter(([path, content]) => record.outputs[path] !== content);
      const setAside = yield* this.#clear({ ...Object.fromEntries(wrong), ...links }, order);
      files.changed();
      // A repository goes in one piece, and takes files with it that were right.
      if (setAside.some(([file]) => !(relativeTo(cwd, file) in present) && !(relativeTo(cwd, file) in links)))
        return yield* new Restart();
      for (const [path, content] of missing) {
        if (!(yield* this.workspace.store.restore(path, content, record.modes?.[path]))) return yield* new Restart();
      }
      files.changed();
    });
  }

  begin(order: Order): Effect.Effect<Attempt, Stop, EffectScope> {
    return Effect.gen(() => this.#begin(order));
  }

  *#begin(order: Order) {
    const { workspace, target, cwd } = this;
    const setAside = yield* this.#clear(yield* this.files.look(filesInPlace(cwd, target.outputs)), order);
    yield* attempting(() => {
      for (const parent of parentsOf(cwd, target.outputs)) mkdirSync(bytesOf(parent), { recursive: true });
      // With `--rerun`, the old record goes first, so that a failed rerun cannot leave the target looking built.
      if (order.rerun || target.definition.outward) smallFilesIn(this.state).records.remove(`${order.key.hash}.json`);
    });
    const directories = target.used.flatMap(
      ({ record, isLocal }) => (isLocal && record?.ingredients.dir && record.attempt) || [],
    );
    if (setAside.length + directories.length > 0) {
      const began = yield* Clock.currentTimeMillis;
      yield* Effect.addFinalizer((exit) =>
        Effect.flatMap(Clock.currentTimeMillis, (ended) =>
          Effect.ignore(
            attempting(() => {
              for (const attempt of directories) noteUse(this.state, attempt, [began, ended]);
              if (Exit.isFailure(exit)) giveBack(setAside);
            }),
          ),
        ),
      );
    }
    const env = order.recipe?.env;
    const isTemporary = takesIn(target.temporary);
    const lasting = (outputs: Contents): Contents =>
      target.temporary.length === 0
        ? outputs
        : Object.fromEntries(Object.entries(outputs).filter(([path]) => !isTemporary(path)));
    const step = (log: string, step: Step) => {
      this.whereabouts = { isLocal: true, log };
      return Effect.map(workspace.runStep(target, cwd, { ...step, env: { ...env, ...step.env } }, log), (status) => ({
        status,
        log,
      }));
    };
    const attempt: Attempt = {
      dir: cwd,
      marks: Effect.succeed(order.marks),
      tools: yield* order.tools,
      resumed: false,
      step: (name, given) => step(this.#log(`.${fileNameFor(name)}`), given),
      script: (script) => {
        const [log, valueFile] = [this.#log(), `${workspace.locks.home}/${order.key.hash}.value`];
        this.whereabouts = { isLocal: true, log };
        const running = Effect.flatMap(
          workspace.runQuietly(target, cwd, { script, env: { ...env, VALUE: valueFile } }, log),
          ({ status, hasLog }) =>
            attempting(() => {
              if (!hasLog) this.whereabouts = { isLocal: true };
              return this.#valueAfter(status, hasLog ? log : undefined, valueFile);
            }),
        );
        return Effect.onError(running, () => Effect.sync(() => quietly(() => rmSync(valueFile, { force: true }))));
      },
      patiently: (look) => look,
      progress: () => {},
      // The next script starts while this one's outputs are put away, unless a missing one must stop it.
      supervise: (work) =>
        workspace.command.failFast
          ? inTime(target, work)
          : Effect.tap(inTime(target, work), () =>
              Effect.zipRight(Effect.sync(this.#giveSlotsBack), Effect.yieldNow()),
            ),
      strayInput: () => Effect.succeed(undefined),
      commit: (made) =>
        Effect.flatMap(workspace.store.keep(lasting(made.outputs), workspace.secrets), (modes) => {
          const { log } = this.whereabouts;
          const record = { ...made, modes, log: log && relativeTo(this.state, log) };
          return Effect.as(this.save(record), record);
        }),
      fail: () => Effect.succeed({ isWitnessed: true }),
    };
    return attempt;
  }

  /** Throws a failure unless the script succeeded and left a good value. */
  #valueAfter(status: number, log: string | undefined, valueFile: string): Json {
    const tail = log ? tailOf(log) : "";
    if (status !== 0) throw scriptFailure(status, log, tail);
    if (tail) this.workspace.command.emit({ type: "output", target: this.target.label, text: tail });
    const size = statSync(valueFile, { throwIfNoEntry: false })?.size;
    if (size === undefined) return null;
    checkValueSize(size, log);
    const written = readIfThere(valueFile);
    rmSync(valueFile);
    return parseValue(written, secretsOf(this.target), log);
  }

  discard(record: ResultRecord, paths: readonly string[], readers: Readers): Effect.Effect<void, HostError | Mistake> {
    const { workspace, target, cwd, files } = this;
    return Effect.flatMap(files.look(filesInPlace(cwd, target.outputs, record)), (present) =>
      attempting(() => {
        if ([target.label, ...readers.keys()].some((label) => workspace.locks.isAtWork(label))) return;
        const ours = paths.filter((path) => present[path] === record.outputs[path]);
        clearAway(workspace, target.label, present, { ours, foreign: [] });
        removeIfEmpty(cwd, emptiedBy(ours, takesIn(target.outputs)));
        files.changed();
        // The store has them only if they were made before they were temporary, or if another output is the same.
        const stored = ours
          .flatMap((path) => hashIn(present[path] as string) ?? [])
          .filter((hash) => workspace.store.holds(hash));
        if (stored.length === 0) return;
        const others = [...readers.values()].flatMap((reader) => Object.values(reader?.outputs ?? {}));
        const shared = new Set(others.map(hashIn));
        for (const hash of stored) if (!shared.has(hash)) rmSync(workspace.store.pathOf(hash), { force: true });
      }),
    );
  }

  save(record: ResultRecord): Effect.Effect<void, Stop> {
    return attempting(() => smallFilesIn(this.state).records.write(`${record.key}.json`, JSON.stringify(record)));
  }
}
