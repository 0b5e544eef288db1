// A target with `on`, `dir` or `job`, at its place on a host: where its work is, and how it waits.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { Scope as EffectScope } from "effect/Scope";
import { awaitTurn, type Command, pause, type Request } from "../../build/command.ts";
import { Failed, type Stop, Waiting } from "../../model/errors.ts";
import type { Whereabouts } from "../../model/outcome.ts";
import type { Span } from "../../model/usage.ts";
import { localDisk } from "../../services/disk.ts";
import { askTogether, type Host } from "../../services/host.ts";
import type { JobEnding } from "../../services/scheduler.ts";
import type { Signal } from "../../services/signal.ts";
import type { Slots, Ticket } from "../../services/slots.ts";
import type { JobOptions, Recipe, ResolvedTarget, Standing } from "../../services/target.ts";
import type { Workspace } from "../local/workspace.ts";
import type { StoredAttempt } from "./attempt.ts";
import type { AttemptJob, AttemptStore } from "./attempt-store.ts";
import type { HostedRoot } from "./root.ts";

/** What is awaited: a detached script, a job, a turn to start something, or a moment in which nothing may be left half done. */
export type WaitKind = "step" | "job" | "turn" | "moment";

/** This command's hold on an open attempt. */
export interface OpenAttempt {
  readonly hosted: HostedTarget;
  readonly attempt: StoredAttempt;
  /** This command has just opened it, so there is no earlier work of it to look for. */
  readonly isNew: boolean;
  readonly env: Recipe["env"];
  /** The target's job, as this try asks for it. */
  readonly job: JobOptions | undefined;
  /** Bash that finishes making its place ready, if that is left to travel with the start of its script. */
  readonly preparation?: string | undefined;
}

/** An attempt's job that has ended, with the scheduler's account of it. */
export interface EndedJob extends Pick<JobEnding, "ran"> {
  readonly attempt: string;
  readonly job: AttemptJob;
}

export class HostedTarget {
  readonly command: Command;
  readonly store: AttemptStore;
  readonly host: Host;
  /** The directory that it owns, if any. */
  readonly dir: string | null;
  readonly cwd: string;
  endedJob: EndedJob | undefined;
  /** When an attempt's script ran, once that has ended. */
  endedScript: { readonly attempt: string; readonly runs: readonly Span[] } | undefined;
  /** Should its job run out of time, someone has to be there to submit it again. */
  willResume: boolean = false;
  /** The job that it follows, until the attempt has been judged. */
  unjudgedJob: string | undefined;
  /** It has `send`, and its files are not known to be in place. */
  hasToSend: boolean;
  #whereabouts: Whereabouts;
  /** This command has seen the work going on, or started it. */
  #hasSeenLive = false;
  #ticket: Ticket | undefined;
  #status: string | undefined;
  #progress: { measure: Effect.Effect<string | null, Stop>; text?: string | null; at: number } | undefined;
  /** Until when the files of its ended job may still be on their way. */
  #filesDue: number | undefined;

  constructor(
    readonly workspace: Workspace,
    readonly root: HostedRoot,
    readonly target: ResolvedTarget,
    readonly standing: Signal<Standing>,
    /** Closes with the command. */
    readonly commandScope: EffectScope,
  ) {
    this.command = workspace.command;
    this.store = root.store;
    this.hasToSend = target.send !== undefined;
    this.host = root.store.host;
    const home = () => this.host.env.HOME ?? "~";
    this.dir = target.dir === undefined ? null : this.store.resolve(target.dir.replace(/^~(?=\/)/, home));
    this.cwd = this.dir ?? this.host.root;
    this.#whereabouts = { host: target.on, isLocal: this.host.disk === localDisk, dir: this.cwd };
  }

  get whereabouts(): Whereabouts {
    return this.#whereabouts;
  }

  get hasSeenLive(): boolean {
    return this.#hasSeenLive;
  }

  /** Whether its job may go in together with those of the target's other instances. */
  get isBatched(): boolean {
    const { definition, job, after } = this.target;
    if (!job || definition.run === undefined || definition.for === undefined || after.length > 0 || job.chain)
      return false;
    return this.command.gates.has("submit") && (this.host.scheduler.arrays !== undefined || (job.pack ?? 1) > 1);
  }

  /** Its host's `max-jobs`. */
  get mostJobs(): number | undefined {
    const { on } = this.target;
    return on === undefined ? undefined : this.command.pipeline.hosts?.[on]?.["max-jobs"];
  }

  /** Notes where the work has got to. */
  at(change: Whereabouts): void {
    this.#whereabouts = { ...this.#whereabouts, ...change };
    this.#hasSeenLive ||= change.detached === true;
  }

  note(text: string): void {
    this.command.emit({ type: "note", target: this.target.label, text });
  }

  /** Has a measure shown beside the target while it waits. */
  showProgress(measure: Effect.Effect<string | null, Stop>): void {
    this.#progress = { measure, at: 0 };
  }

  /** Whether `--detach` lets the command go: nothing more is to be started after this, or a deputy will start it. */
  #canLeave(awaited: WaitKind): Effect.Effect<boolean, Stop> {
    return Effect.gen(this, function* () {
      const { command, target } = this;
      if (!command.detach || awaited === "moment") return false;
      const isLast =
        awaited !== "turn" && !(awaited === "step" && target.job) && !command.graph.feedsDetachedWork(target.name);
      if (isLast && !this.willResume) return true;
      const mustSend = !command.deputy && (this.hasToSend || command.graph.feedsSender(target.name));
      const isAlone = target.on !== undefined && !mustSend && command.graph.isSelfContained(target.name);
      const handedOver = isAlone && (yield* command.detach.takesOver(this.host));
      this.at({ handedOver });
      // Without a deputy, the next make resumes the job, or reads its result.
      const canWait = isLast || (awaited === "job" && !command.graph.feedsJobOrScript(target.name));
      if (handedOver || (canWait && !command.deputy)) return true;
      const why = isAlone
        ? `${target.on} has no Node 20.12 or later`
        : `${this.hasToSend ? "" : "work that follows "}${target.label} needs this computer`;
      command.emit({ type: "staying", target: target.label, why });
      return false;
    });
  }

  /** Says what is awaited, and sleeps until the host's next poll. `--wait` and `--detach` cut that short. */
  wait(
    awaited: WaitKind,
    reason: string,
    until?: Effect.Effect<unknown>,
    limit: Pick<Request, "deadline"> = this.command,
  ): Effect.Effect<void, Stop> {
    const announcing = Effect.gen(this, function* () {
      const { command, root, target } = this;
      if (reason !== this.#status) command.emit({ type: "status", target: target.label, text: reason });
      this.#status = reason;
      if (yield* this.#canLeave(awaited)) return yield* new Waiting({ reason });
      const progress = this.#progress;
      const now = yield* Clock.currentTimeMillis;
      if (progress && now - progress.at > 1000) {
        const text = yield* Effect.orElseSucceed(progress.measure, () => null);
        if (text && text !== progress.text) command.emit({ type: "progress", target: target.label, text });
        Object.assign(progress, { text, at: now });
      }
      const ticks = awaited === "step" ? root.stepTicks : root.jobTicks;
      const waiting = pause(limit, until ?? ticks.next, progress?.text ? `${reason}, ${progress.text}` : reason);
      return awaited === "turn" ? awaitTurn(command, waiting) : waiting;
    });
    // The generator ends before the wait begins, since thousands of targets may wait at once.
    return Effect.flatten(announcing);
  }

  /** Waits for some of these slots, unless it holds some already. Work that `isRunning` takes them at once. */
  takeTurn(slots: Slots, count: number, reason: string, isRunning = false): Effect.Effect<void, Stop> {
    return Effect.suspend(() => {
      this.#ticket ??= slots.ask(count, isRunning);
      // A batch waits for its instances, which then need no deputy to submit them.
      const kind = this.isBatched ? "moment" : "turn";
      return this.#ticket.isGranted() ? Effect.void : this.wait(kind, reason, this.#ticket.granted);
    });
  }

  takeSlots(isRunning = false): Effect.Effect<void, Stop> {
    const reason = `waiting for a free slot, since -j is ${this.command.jobs}`;
    return this.takeTurn(this.root.slots, this.target.limits.cores, reason, isRunning);
  }

  /** Hands the slots that it holds to the caller, who must release them. */
  passTurn(): Ticket | undefined {
    const ticket = this.#ticket;
    this.#ticket = undefined;
    return ticket;
  }

  endTurn(): void {
    this.passTurn()?.release();
  }

  jobEnded(filesDue: number): void {
    this.at({ detached: false });
    this.#filesDue = filesDue;
  }

  /** Repeats a look at the files of a job that has just ended, for as long as they may be on their way. */
  patiently<A, R>(look: Effect.Effect<A, Stop, R>): Effect.Effect<A, Stop, R> {
    return Effect.flatMap(Clock.currentTimeMillis, (began) => {
      const until = this.#filesDue ?? began + this.host.scheduler.grace;
      const again: Effect.Effect<A, Stop, R> = Effect.catchTag(look, "Failed", (failure) =>
        Effect.flatMap(Clock.currentTimeMillis, (now) =>
          now >= until
            ? failure
            : Effect.zipRight(this.wait("moment", "waiting for its job's files", Effect.sleep(500)), again),
        ),
      );
      return again;
    });
  }
}

/** Fails if the attempt was cancelled, or lost its directory, behind this command's back. */
export const stillOurs = ({ hosted, attempt }: Pick<OpenAttempt, "hosted" | "attempt">): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const { store, root } = hosted;
    const owned = attempt.adopted ? null : hosted.dir;
    const [verdict, lost] = yield* askTogether([
      store.verdict(attempt),
      owned ? root.lostDir(owned, attempt.id) : Effect.void,
    ]);
    if (verdict) return yield* new Failed({ reason: verdict.failure ?? "another command has finished it" });
    if (lost)
      return yield* new Failed({
        reason: `${owned} was removed or taken over while it was in use. Run make again`,
        transient: true,
      });
  });
