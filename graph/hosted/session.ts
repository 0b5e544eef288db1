import * as Effect from "effect/Effect";
import type { Conduct } from "../conduct.ts";
import { Failed, type Stop, Waiting } from "../errors.ts";
import { together } from "../host.ts";
import { pause, type Run } from "../run.ts";
import type { Means, Work } from "../work.ts";
import { stampIn, stampOf } from "./files.ts";
import type { Attempt, Ledger } from "./ledger.ts";

/** What is awaited: a detached script, a job, a turn to start something, or a moment in which nothing may be left half done. */
export type Awaited = "step" | "job" | "turn" | "moment";

/** One target's waiting, which `--wait` and `--detach` cut short. */
export class Watch {
  /** This command has seen the work going on, or started it. */
  sawLive: boolean = false;
  /** Submissions that the scheduler turned out not to have taken. */
  untaken: number = 0;
  measure: Effect.Effect<string | null, Stop> | undefined;
  #status: string | undefined;
  #measured: string | null = null;
  #measuredAt = 0;

  constructor(
    readonly run: Run,
    readonly work: Work,
    readonly ledger: Ledger,
  ) {}

  tell(text: string): void {
    if (text !== this.#status) this.run.emit({ type: "status", target: this.work.label, text });
    this.#status = text;
  }

  /** Whether `--detach` lets the command go: nothing more is to be started after this, or a deputy will start it. */
  #canLeave(awaited: Awaited): Effect.Effect<boolean, Stop> {
    return Effect.gen(this, function* () {
      const { run, work, ledger } = this;
      const { name } = work.node.instance;
      if (!run.detach) return false;
      if (awaited !== "turn" && !(awaited === "step" && work.job) && !run.shape.feedsDetachedWork(name)) return true;
      const isAlone = work.on !== undefined && run.shape.isSelfContained(name);
      work.node.facts.handedOver = isAlone && (yield* run.detach.takesOver(ledger.host));
      if (work.node.facts.handedOver) return true;
      const why = isAlone
        ? `${work.on} has no Node 20.12 or later`
        : `work that follows ${work.label} needs this computer`;
      run.emit({ type: "staying", target: work.label, why });
      return false;
    });
  }

  /** Says what is awaited and sleeps until the host's next poll. */
  wait(awaited: Awaited, reason: string, until?: Effect.Effect<unknown>): Effect.Effect<void, Stop> {
    return Effect.gen(this, function* () {
      const { run, work, ledger } = this;
      this.tell(reason);
      if (awaited !== "moment" && (yield* this.#canLeave(awaited))) return yield* new Waiting({ reason });
      if (this.measure && Date.now() - this.#measuredAt > 1000) {
        this.#measuredAt = Date.now();
        const text = yield* Effect.orElseSucceed(this.measure, () => null);
        if (text && text !== this.#measured) run.emit({ type: "progress", target: work.label, text });
        this.#measured = text;
      }
      const ticks = awaited === "step" ? ledger.stepTicks : ledger.jobTicks;
      yield* pause(run, until ?? ticks.next, this.#measured ? `${reason}, ${this.#measured}` : reason);
    });
  }
}

/** This command's hold on an open attempt. */
export interface Session {
  readonly run: Run;
  readonly work: Work;
  readonly ledger: Ledger;
  readonly watch: Watch;
  readonly attempt: Attempt;
  readonly means: Means;
  readonly conduct: Conduct;
  readonly cwd: string;
}

/** Fails if the attempt was cancelled, or lost its directory, behind this command's back. */
export const stillOurs = ({ ledger, attempt }: Pick<Session, "ledger" | "attempt">): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const owned = attempt.adopted ? null : attempt.dir;
    const [verdict, stamp] = yield* Effect.all(
      [ledger.verdict(attempt), owned ? stampIn(ledger.host, owned) : Effect.void],
      together,
    );
    if (verdict?.failure) return yield* new Failed({ reason: verdict.failure, log: verdict.log });
    if (owned && stamp !== stampOf(attempt.id)) {
      return yield* new Failed({ reason: `${owned} was removed or taken over while it was in use. Run make again` });
    }
  });
