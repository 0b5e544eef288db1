// What all work that ends with this command shares: the files beside the pipeline, the locks, and the `-j` slots.

import { existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname } from "node:path";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { addFinalizer, type Scope as EffectScope } from "effect/Scope";
import { type Command, isOverdue, pause } from "../../build/command.ts";
import { attempting, Failed, type Stop, timedOut, Waiting } from "../../model/errors.ts";
import { memo } from "../../model/memo.ts";
import { type Disk, localDisk } from "../../services/disk.ts";
import { Files } from "../../services/files.ts";
import { creating, quietly } from "../../services/fs.ts";
import { entryAt } from "../../services/local-files.ts";
import type { LocalShell } from "../../services/local-shell.ts";
import { Slots } from "../../services/slots.ts";
import { passedOf, type ResolvedTarget, scriptOf, secretsOf } from "../../services/target.ts";
import type { Step } from "../../services/task.ts";
import { startAppending, stopAppending } from "./appending.ts";
import { ContentStore } from "./content-store.ts";
import { Locks } from "./locks.ts";

export class Workspace {
  readonly store: ContentStore;
  readonly locks: Locks;
  readonly path: string = process.env.PATH ?? "";
  /** Every pool of `-j` slots: this computer's, and each host's. */
  readonly pools: Slots[];
  /** Those of every target, since one may copy what another wrote. */
  readonly secrets: Readonly<Record<string, string>>;
  readonly #slots: Slots;
  readonly #files = new Map<Disk, Files>();
  /** This command's targets queue for a shared lock in memory, so that they need not poll for it. */
  readonly #queues = new Map<string, Slots>();
  readonly #logDirs = new Set<string>();
  /** Undefined until the first claim. */
  #isAppending: boolean | undefined;
  readonly #spareLogs: string[] = [];
  #logsMade = 0;

  constructor(
    readonly command: Command,
    private readonly shell: LocalShell["Type"],
  ) {
    this.store = new ContentStore(command.pipeline);
    this.locks = new Locks(command.pipeline.state);
    this.#slots = new Slots(command.jobs);
    this.secrets = Object.assign(
      {},
      ...Object.values(command.pipeline.targets).map((definition) => secretsOf({ definition })),
    );
    this.pools = [this.#slots];
  }

  filesOn(disk: Disk = localDisk): Files {
    return memo(
      this.#files,
      disk,
      () => new Files(disk, this.command.hashes, () => this.pools.some(({ hasQueue }) => hasQueue)),
    );
  }

  /**
   * Holds these locks and that many slots until the scope closes. Waiting for another process takes no slot. It gives
   * a way to give the slots back early.
   */
  hold(target: ResolvedTarget, locks: readonly string[], cores: number): Effect.Effect<() => void, Stop, EffectScope> {
    return Effect.gen(() => this.#hold(target, locks, cores));
  }

  *#hold(target: ResolvedTarget, locks: readonly string[], cores: number) {
    const { command } = this;
    const releases: (() => void)[] = [];
    yield* addFinalizer(
      yield* Effect.scope,
      Effect.sync(() => releases.reverse().forEach((release) => void release())),
    );
    const queueFor = (slots: Slots, count?: number) => {
      const ticket = slots.ask(count);
      releases.push(ticket.release);
      return ticket;
    };
    for (const lock of locks.filter((name) => name.startsWith("lock-")).sort()) {
      yield* queueFor(memo(this.#queues, lock, () => new Slots(1))).granted;
    }
    for (let told: string | undefined; ; ) {
      const ticket = cores > 0 ? queueFor(this.#slots, cores) : undefined;
      if (ticket) yield* ticket.granted;
      const holder = yield* attempting(() => {
        const other = this.locks.tryTake(locks);
        if (other === null) releases.push(() => this.locks.release(locks));
        this.#isAppending ??= startAppending(this.locks, command.pipeline.state);
        return other;
      });
      if (holder === null && target.definition.run !== undefined && (yield* isOverdue(command))) {
        return yield* new Waiting({ reason: "the time given by --wait ran out before it could start" });
      }
      if (holder === null) return () => ticket?.release();
      ticket?.release();
      const text = `waiting for ${holder}`;
      if (text !== told) command.emit({ type: "status", target: target.label, text });
      told = text;
      yield* pause(command, Effect.sleep(50), text);
    }
  }

  close(): void {
    try {
      if (this.#isAppending) stopAppending(this.locks, this.command.pipeline.state);
    } finally {
      this.locks.close();
    }
  }

  /**
   * As `runStep`, for a script whose log is wanted only if it has something to show. Most short scripts print nothing,
   * so each writes to a spare file, which gets the log's name once the script has printed, failed or taken a while.
   */
  runQuietly(
    target: ResolvedTarget,
    cwd: string,
    step: Step,
    log: string,
  ): Effect.Effect<{ status: number; hasLog: boolean }, Stop> {
    // What a script leaves running would go on writing to the file, in another target's log.
    if (/[^&>]&(?![&>])|\b(nohup|setsid)\b/.test(step.script) || target.definition["pass-env"])
      return Effect.map(this.runStep(target, cwd, step, log), (status) => ({ status, hasLog: true }));
    return Effect.suspend(() => {
      const spare = this.#spareLogs.pop() ?? `${this.locks.home}/log.${this.#logsMade++}`;
      let hasLog = false;
      const name = () => {
        // The shell may open the file only after it has been renamed once, and so make it again.
        if (existsSync(spare) && quietly(() => creating(log, () => renameSync(spare, log) ?? true))) hasLog = true;
      };
      const timer = setInterval(name, 100);
      const running = Effect.onExit(this.runStep(target, cwd, step, spare), (exit) =>
        Effect.sync(() => {
          clearInterval(timer);
          if (!hasLog && Exit.isSuccess(exit) && exit.value === 0 && entryAt(spare, false)?.size === 0)
            this.#spareLogs.push(spare);
          else name();
        }),
      );
      return Effect.map(running, (status) => ({ status, hasLog }));
    });
  }

  /** Runs a step that ends with this command, and gives its status. */
  runStep(target: ResolvedTarget, cwd: string, step: Step, log: string): Effect.Effect<number, Stop> {
    const running = Effect.suspend(() => {
      if (!this.#logDirs.has(dirname(log))) mkdirSync(dirname(log), { recursive: true });
      this.#logDirs.add(dirname(log));
      const script = scriptOf(target, this.command.pipeline.dir, cwd, step);
      return this.shell.run({ script, dir: cwd, env: { ...passedOf(target), ...step.env }, log });
    });
    return step.lock === undefined
      ? running
      : Effect.scoped(Effect.zipRight(this.hold(target, [`lock-${step.lock}`], 0), running));
  }
}

/** Ends foreground work at the target's `timeout`. */
export const inTime = <A, E>(
  { limits: { timeout } }: ResolvedTarget,
  work: Effect.Effect<A, E>,
): Effect.Effect<A, E | Failed> =>
  timeout === undefined
    ? work
    : Effect.timeoutFail(work, {
        duration: timeout * 1000,
        onTimeout: () => new Failed({ reason: timedOut(timeout) }),
      });
