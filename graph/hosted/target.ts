import { randomBytes } from "node:crypto";
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import type { Match } from "../adoption.ts";
import {
  announce,
  begin,
  contextOf,
  type Ending,
  gateOf,
  permit,
  permitOutward,
  reasonFor,
  retrying,
  surroundingsOf,
  unmatched,
} from "../begin.ts";
import { conductOf } from "../conduct.ts";
import { type Decision, decide } from "../decide.ts";
import { Again, type Failed, type Stop } from "../errors.ts";
import { canonical, type Json } from "../json.ts";
import { type Ingredients, type Key, keyOf } from "../key.ts";
import { exclusively } from "../local/foreground.ts";
import type { Outcome } from "../outcome.ts";
import type { ResultRecord } from "../record.ts";
import type { Run } from "../run.ts";
import type { Result } from "../task.ts";
import type { Work } from "../work.ts";
import { carryOut, commit, judge, takeOver } from "./attempt.ts";
import { isTaken } from "./claim.ts";
import { damageTo, marksOf, type Survey, survey, writtenSince } from "./files.ts";
import { type Attempt, type History, type Ledger, ledgerOn } from "./ledger.ts";
import { stampIn, stampOf, Watch } from "./session.ts";

const together = { concurrency: "unbounded" } as const;

interface Look {
  readonly decision: Decision;
  readonly record: ResultRecord | null;
  readonly history: History | null;
  /** The open attempt is a job's that has not been submitted. */
  readonly isHeld?: boolean;
}

const witnessesKnown = ({ record, history }: Look): Attempt["witnesses"] => ({
  ...history?.attempt.witnesses,
  ...(record?.dir && record.witnesses && { [record.dir]: record.witnesses }),
});

/** A target with `on`, `dir` or `job`: its result stays where it was made, and so does its record. */
class HostedTarget {
  readonly key: Key;
  readonly #cwd: string;
  readonly #watch: Watch;
  /** The attempts that a result must have run after to be believed. */
  readonly #after: Readonly<Record<string, string>>;

  constructor(
    private readonly run: Run,
    private readonly work: Work,
    private readonly ledger: Ledger,
    private readonly dir: string | null,
    private readonly inputs: Survey,
    ingredients: Ingredients,
  ) {
    this.key = keyOf(ingredients);
    this.#cwd = dir ?? ledger.host.root;
    this.#watch = new Watch(run, work, ledger);
    this.#after = Object.fromEntries(work.after.map(({ node, attempt }) => [node.instance.label, attempt]));
  }

  get #isDetached(): boolean {
    return this.work.on !== undefined || Boolean(this.work.job);
  }

  /** The same target for a subject that the shared result does not serve. */
  #forSubject(): HostedTarget {
    const { run, work, ledger, dir } = this;
    const own = dir && `${dir}.${run.subject.replace(/[^\w.-]/g, "_") || "own"}`;
    return new HostedTarget(run, work, ledger, own, this.inputs, { ...this.key.ingredients, subject: run.subject });
  }

  #redone(after: Readonly<Record<string, string>> = {}): string | undefined {
    const other = Object.keys(this.#after).find((label) => after[label] !== this.#after[label]);
    return other && `it ran after another attempt at ${other}`;
  }

  #lostDir(attempt: string | undefined): Effect.Effect<string | undefined, Stop> {
    const { dir } = this;
    if (!dir || !attempt) return Effect.succeed(undefined);
    return Effect.map(stampIn(this.ledger, dir), (stamp) =>
      stamp === stampOf({ id: attempt }) ? undefined : `${dir} ${stamp ? "now holds another result" : "is gone"}`,
    );
  }

  /** Why an open attempt no longer counts, if it does not. */
  #outdated(attempt: Attempt): Effect.Effect<string | undefined, Stop> {
    return Effect.gen(this, function* () {
      const { ledger } = this;
      if (attempt.adopted) return undefined;
      if (!this.#isDetached) return "it was interrupted";
      const [prepared, written] = yield* Effect.all(
        [ledger.host.stat(`${ledger.dirOf(attempt)}/prepared`), writtenSince(ledger.host, attempt.marks)],
        together,
      );
      const lost = yield* this.#lostDir(prepared ? attempt.id : undefined);
      return this.#redone(attempt.after) ?? lost ?? (written && `${written} changed after it had started`);
    });
  }

  #look(): Effect.Effect<Look, Stop> {
    return Effect.gen(this, function* () {
      const { run, work, ledger, key } = this;
      const asked = { rerun: work.node.rerun, always: work.always };
      let record = yield* ledger.record(key.hash);
      let history = record ? null : yield* ledger.latest(key.hash);
      // Another command may have finished it between those two looks.
      if (history?.verdict?.failure === null) record = yield* ledger.record(key.hash);
      if (record) {
        const faults = [
          this.#lostDir(record.origin ? undefined : record.attempt),
          damageTo(ledger.host, record.dir ?? this.#cwd, record),
        ];
        const damage = (yield* Effect.all(faults, together)).find(Boolean);
        const decision = decide(key, record, { ...asked, damage, outdated: this.#redone(record.after) });
        if (decision.do === "cached") return { decision, record, history };
        history = yield* ledger.latest(key.hash);
        // An open attempt other than the record's own is newer than the record.
        if (!history || history.verdict || history.attempt.id === record.attempt) return { decision, record, history };
      }
      if (history && !history.verdict) {
        const { attempt } = history;
        const isHeld = work.job && !attempt.adopted && (yield* ledger.submissions(attempt)) === 0;
        const underWay = isHeld ? "its job has not been submitted" : "an earlier command started it";
        const decision = decide(key, null, { ...asked, underWay, outdated: yield* this.#outdated(attempt) });
        return { decision, record: null, history, isHeld: Boolean(isHeld) };
      }
      const last = run.journal.entries.get(work.label)?.key;
      const previous = last ? (yield* ledger.record(last))?.ingredients : undefined;
      work.node.facts.log = history?.verdict?.log;
      const failure = history?.verdict?.failure ?? undefined;
      return { decision: decide(key, null, { ...asked, failure, previous }), record, history };
    });
  }

  #place(dir: string | null | undefined, attempt: string | undefined): void {
    const { node } = this.work;
    node.facts.dir = dir ?? this.#cwd;
    node.standing.set({ placement: { key: this.key.hash, dir: node.facts.dir, attempt: attempt ?? "to come" } });
  }

  #have(state: Ending["state"], reason: string, record: ResultRecord): Effect.Effect<Ending, Stop> {
    const { run, work, ledger } = this;
    this.#place(record.dir, record.attempt);
    work.node.facts.log = record.log;
    const where = () => Effect.succeed(surroundingsOf(run, work, ledger.host, record.dir ?? this.#cwd));
    const announced = work.adopt
      ? Effect.void
      : Effect.flatMap(work.means, ({ call }) => announce(run, call, record.value, where));
    return Effect.as(announced, { state, reason, record });
  }

  /** Ends an open attempt that no longer counts, and waits until nothing of it is at work. */
  #abandon(attempt: Attempt, reason: string): Effect.Effect<void, Stop> {
    return Effect.gen(this, function* () {
      const { ledger } = this;
      ledger.jobTicks.hurry();
      while (!attempt.adopted && (yield* ledger.isLive(attempt))) {
        yield* ledger.stop(attempt, reason);
        yield* this.#watch.wait("turn", `ending its earlier attempt, since ${reason}`);
      }
      this.work.node.facts.detached = false;
      yield* ledger.close(attempt, { failure: reason });
    });
  }

  /** The files on this host that the key speaks for. Those of an `always` target are rewritten by every command. */
  #filesRead(): readonly string[] {
    const { run, work, ledger } = this;
    const outputsOf = ({ record }: Outcome) =>
      Object.keys(record?.outputs ?? {}).map((path) => posix.resolve(record?.dir ?? run.pipeline.dir, path));
    const near = work.used.filter(
      ({ host }) => host === work.on || (host === undefined && ledger.host.env === process.env),
    );
    const rewritten = new Set(near.filter(({ always }) => always).flatMap(outputsOf));
    const inputs = Object.keys(this.inputs.contents).map((path) => posix.resolve(this.#cwd, path));
    return [...inputs, ...near.flatMap(outputsOf)].filter((path) => !rewritten.has(path));
  }

  #open(look: Look, adopted: Match | null, resumable: boolean): Effect.Effect<Attempt, Stop> {
    const { work, ledger, key } = this;
    const used = work.used.filter(({ host, record }) => host === work.on && record?.attempt);
    const { history } = look;
    const earlier = history?.attempt;
    const wasCutShort = history?.verdict?.cutShort && canonical(earlier?.after) === canonical(this.#after);
    const resumes = resumable && !work.node.rerun && wasCutShort && earlier ? earlier.id : null;
    work.node.rerun = false;
    return Effect.flatMap(marksOf(ledger.host, adopted ? [] : this.#filesRead()), (marks) =>
      ledger.open({
        format: 1,
        target: work.label,
        key: key.hash,
        number: (earlier?.number ?? 0) + 1,
        id: randomBytes(8).toString("hex"),
        dir: adopted?.dir ?? this.dir,
        reads: [...work.after, ...used].flatMap(({ dir }) => dir ?? []),
        after: this.#after,
        marks,
        witnesses: witnessesKnown(look),
        adopted,
        resumes,
      }),
    );
  }

  /** Without `--submit`, no job and no job's result is given up for one that could not then be submitted. */
  #spare({ record, history, isHeld }: Look): Effect.Effect<void, Stop> {
    return Effect.gen(this, function* () {
      const { run, work, ledger } = this;
      if (!work.job || run.gates.has("submit")) return;
      const open = history && !history.verdict && !isHeld && !this.#redone(history.attempt.after);
      const isAtStake = (work.node.rerun && record) || (open && (yield* ledger.isLive(history.attempt)));
      if (!isAtStake && !(yield* isTaken(ledger, work, this.dir, history?.attempt))) return;
      yield* permit(run, "submit", `give up the earlier job or result in ${this.#cwd}, and submit a new job there`);
    });
  }

  /** Ends when a job that this one runs after has failed, or is being redone. */
  #predecessorLost(): Effect.Effect<string> {
    const losses = this.work.after.map(({ node, attempt }) =>
      node.standing.until(({ placement }) => (placement?.attempt === attempt ? undefined : node.instance.label)),
    );
    return losses.length > 0 ? Effect.raceAll(losses) : Effect.never;
  }

  #failed(attempt: Attempt, failure: Failed, retries: number): Effect.Effect<never, Stop | Again> {
    return Effect.gen(this, function* () {
      const { run, work, ledger } = this;
      if ((yield* ledger.verdict(attempt))?.failure === null) return yield* new Again();
      // While work goes on, or may have been done, the attempt stays open for the next command to look at.
      if (failure.unsettled || (yield* ledger.isLive(attempt))) return yield* failure;
      const { reason, cutShort } = failure;
      yield* ledger.close(attempt, { failure: reason, cutShort, log: failure.log ?? work.node.facts.log });
      work.node.standing.set({});
      const unwatched = cutShort && work.node.facts.attached && !this.#watch.sawLive;
      if (!unwatched || (work.job && !run.gates.has("submit"))) return yield* retrying(run, work, failure, retries);
      run.emit({ type: "note", target: work.label, text: `${reason}; doing it again` });
      return yield* new Again();
    });
  }

  #see(
    attempt: Attempt,
    reason: string,
    doing: Effect.Effect<Result<Json>, Stop>,
    retries: number,
  ): Effect.Effect<Ending, Stop | Again> {
    return Effect.gen(this, function* () {
      const { run, work, ledger } = this;
      const held = { work, ledger, attempt, watch: this.#watch };
      yield* ledger.join(attempt, run.subject);
      this.#place(attempt.dir, attempt.id);
      begin(run, work, reason);
      const judged = Effect.flatMap(doing, (result) => judge(held, this.#cwd, this.key, this.inputs, result));
      const record = yield* Effect.raceFirst(this.#predecessorLost(), judged).pipe(
        Effect.catchTag("Failed", (failure) => this.#failed(attempt, failure, retries)),
      );
      if (typeof record === "string") {
        work.node.standing.set({});
        yield* this.#abandon(attempt, `${record}, which it ran after, did not succeed`);
        return yield* new Again();
      }
      // A command that slept through the end of the attempt has judged files that may be a later one's.
      if (yield* ledger.verdict(attempt)) return yield* new Again();
      yield* commit(held, record);
      run.workspace.forgetListings();
      return yield* this.#have(
        attempt.adopted ? "adopted" : "built",
        attempt.adopted ? `found in ${attempt.dir}` : reason,
        record,
      );
    });
  }

  /** A directory that has lost files may still look whole to a search. */
  #spoiled(look: Look): Effect.Effect<readonly string[], Stop> {
    const { host } = this.ledger;
    const isSpoiled = ([dir, witnesses]: [string, readonly string[]]) =>
      Effect.exists(witnesses, (path) => Effect.map(host.stat(posix.resolve(dir, path)), (stat) => !stat), together);
    return Effect.map(Effect.filter(Object.entries(witnessesKnown(look)), isSpoiled, together), (found) =>
      found.map(([dir]) => dir),
    );
  }

  #search(look: Look): Effect.Effect<Match | null, Stop> {
    return Effect.gen(this, function* () {
      const { run, work, ledger } = this;
      if (!work.adopt || work.node.rerun) return null;
      const context = contextOf(run, work.adopt, surroundingsOf(run, work, ledger.host, this.#cwd));
      const { value } = yield* work.adopt.kind.run(work.adopt.args, {
        ...context,
        spoiled: yield* this.#spoiled(look),
      });
      return value as Match | null;
    });
  }

  /** What a dry run reports. */
  #foresee({ decision, record, history, isHeld }: Look, match: Match | null): Effect.Effect<Ending, Stop> {
    return Effect.gen(this, function* () {
      const { work, ledger } = this;
      if (decision.do === "attach" && history && !match) {
        this.#place(history.attempt.dir, history.attempt.id);
        const steps = (yield* ledger.steps(history.attempt)).filter((step) => !step.includes("/submit."));
        const job = (yield* ledger.jobOf(history.attempt)) ?? undefined;
        const detached = yield* ledger.isLive(history.attempt);
        Object.assign(work.node.facts, { attached: true, detached, job, log: steps[0] && `${steps.at(-1)}/log` });
      } else {
        this.#place(match?.dir, undefined);
        // The needs of a target that nothing was found for are part of what would be done.
        if (work.adopt && !match) yield* Effect.ignore(work.means);
      }
      if (!match && (decision.do === "run" || isHeld)) work.node.facts.gate = gateOf(work);
      const expected = work.always && !work.node.rerun ? record : null;
      return {
        state: "pending",
        reason: match ? `it would adopt ${match.dir}` : reasonFor(work, decision),
        record: expected ?? undefined,
      };
    });
  }

  /** Acts on a fresh look, since finding or building the means took time in which others may have been here. */
  #act(match: Match | null): Effect.Effect<Ending, Stop | Again> {
    return Effect.gen(this, function* () {
      const { run, work, ledger } = this;
      const look = yield* this.#look();
      const { decision, history } = look;
      if (decision.do === "cached") return yield* new Again();
      const reason = reasonFor(work, decision);
      const open = history && !history.verdict ? history.attempt : undefined;
      const attached = decision.do === "attach" && !(look.isHeld && match) ? open : undefined;
      const adopted = attached ? attached.adopted : match;
      work.node.facts.attached = attached !== undefined && !look.isHeld;
      if (!attached && !match) yield* this.#spare(look);
      const means = adopted ? undefined : yield* work.means;
      if (means?.skipped) return { state: "skipped", reason: `${means.skipped} is skipped` };
      if (means && (!attached || (yield* ledger.steps(attached)).length === 0))
        yield* permitOutward(run, work, means.env);
      const conduct = yield* conductOf(work);
      if (open && !attached) yield* this.#abandon(open, reason);
      const attempt = attached ?? (yield* this.#open(look, adopted, means?.call?.kind.resumable ?? false));
      if (attempt.adopted) return yield* this.#see(attempt, reason, takeOver(this.#watch, attempt.adopted), 0);
      if (!means || this.#redone(attempt.after)) return yield* new Again();
      const session = { run, work, ledger, watch: this.#watch, attempt, means, conduct, cwd: this.#cwd };
      return yield* this.#see(attempt, reason, carryOut(session), conduct.retries);
    });
  }

  build(): Effect.Effect<Ending, Stop | Again> {
    return Effect.gen(this, function* () {
      const { run, work } = this;
      const own = work.adopt && this.key.ingredients.subject === undefined ? this.#forSubject() : undefined;
      const [look, ownRecord] = yield* Effect.all(
        [this.#look(), own ? this.ledger.record(own.key.hash) : Effect.void],
        together,
      );
      const { decision, record } = look;
      if (ownRecord || (record?.only && !record.only.includes(run.subject)))
        return yield* (own ?? this.#forSubject()).build();
      Object.assign(work.node.facts, { key: this.key.hash, dir: this.#cwd });
      if (decision.do === "cached") return yield* this.#have("cached", decision.reason, decision.record);
      const match = decision.do === "run" || look.isHeld ? yield* this.#search(look) : null;
      if (run.dryRun) return yield* this.#foresee(look, match);
      if (!match && !(decision.do === "attach" && look.history?.attempt.adopted)) yield* work.means;
      if (this.#isDetached) return yield* this.#act(match);
      const { locks } = yield* conductOf(work);
      return yield* exclusively(run, work, [`target-${work.label}`, ...locks], this.#act(match));
    });
  }
}

export const buildHosted = (run: Run, work: Work): Effect.Effect<Ending, Stop | Again> =>
  Effect.gen(function* () {
    work.node.facts.host = work.on;
    const ledger = yield* ledgerOn(run, work.on);
    const { host } = ledger;
    const home = () => host.env.HOME ?? "~";
    const dir = work.dir === undefined ? null : posix.resolve(host.root, work.dir.replace(/^~(?=\/)/, home));
    const inputs = yield* survey(host, dir ?? host.root, work.inputs);
    if (inputs.unmatched.length > 0) return yield* unmatched("input", inputs.unmatched);
    const ingredients = { ...work.ingredients };
    if (!work.adopt)
      for (const [path, content] of Object.entries(inputs.contents)) ingredients[`input ${path}`] = content;
    return yield* new HostedTarget(run, work, ledger, dir, inputs, ingredients).build();
  });
