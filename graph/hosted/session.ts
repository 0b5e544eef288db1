import * as Effect from "effect/Effect";
import { stampName } from "../adoption.ts";
import type { Conduct } from "../conduct.ts";
import { Failed, type Stop, Waiting } from "../errors.ts";
import { pause, type Run } from "../run.ts";
import type { Means, Work } from "../work.ts";
import type { Attempt, Ledger } from "./ledger.ts";

/** The first line of the stamp in an attempt's directory. */
export const stampOf = (attempt: Pick<Attempt, "id">): string => `omega-pipeline 1 ${attempt.id}`;

export const stampIn = (ledger: Ledger, dir: string): Effect.Effect<string | undefined, Stop> =>
  Effect.map(ledger.host.read(`${dir}/${stampName}`), (text) => text?.split("\n")[0]);

/** What is awaited: a detached script, a job, or anything that only this computer can follow up. */
export type Awaited = "step" | "job" | "turn";

/** One target's waiting, which `--wait` and `--detach` cut short. */
export class Watch {
  /** This command has seen the work going on, or started it. */
  sawLive: boolean = false;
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

  /** Says what is awaited and sleeps until the host's next poll. */
  wait(awaited: Awaited, reason: string, until?: Effect.Effect<unknown>): Effect.Effect<void, Stop> {
    return Effect.gen(this, function* () {
      const { run, work, ledger } = this;
      this.tell(reason);
      const needed =
        awaited === "turn" || (awaited === "step" && work.job) || run.feedsHostWork(work.node.instance.name);
      if (run.detach && !needed) return yield* new Waiting({ reason });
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
      [ledger.verdict(attempt), owned ? stampIn(ledger, owned) : Effect.void],
      {
        concurrency: "unbounded",
      },
    );
    if (verdict?.failure) return yield* new Failed({ reason: verdict.failure, log: verdict.log });
    if (owned && stamp !== stampOf(attempt)) {
      return yield* new Failed({ reason: `${owned} was removed or taken over while it was in use. Run make again` });
    }
  });
