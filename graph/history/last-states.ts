// What commands on this computer last saw of targets, for `status` without a connection and for `recalls`.

import { readdirSync } from "node:fs";
import { defaultOf } from "../language/params.ts";
import { canonical, type Json, type JsonObject, parseStored, sha256 } from "../model/json.ts";
import { type Event, hasResult, type Outcome, type PastEnding, type State } from "../model/outcome.ts";
import type { Pipeline } from "../model/pipeline.ts";
import type { ResultRecord } from "../model/record.ts";
import { fileNameFor, ifThere, quietly, readIfThere, writeAtomically } from "../services/fs.ts";
import type { LastSeen } from "../services/task.ts";

/** What a command on this computer last saw of a target, for one subject. */
export interface LastState {
  readonly state: State;
  readonly reason: string;
  /** Milliseconds since 1970. */
  readonly at: number;
  readonly job?: string | undefined;
  readonly progress?: string | undefined;
  /** Work of its own was going on. */
  readonly live?: boolean | undefined;
  /** Work was begun or left to a deputy, and no command has seen it end. Unlike `live`, it outlasts that work. */
  readonly unread?: boolean | undefined;
  /** Of its latest result, which may be older than the rest. */
  readonly value?: Json | undefined;
  readonly result?: string | undefined;
  /** What that result was made from: by target, its result or how else it had ended. */
  readonly from?: Readonly<Record<string, string>> | undefined;
  /** If a task kind `wants` it: its results and coded failures, with the one seen last at the end. */
  readonly past?: readonly PastEnding[] | undefined;
  /** When `--rerun` last made it run again. */
  readonly rerunAt?: number | undefined;
}

const PAST_LIMIT = 50;

/** An outcome as `past` keeps it; undefined unless it is a result, or a failure of the target's own that has a code. */
export function pastEndingOf({ record, verdict, code, reason, detail, log, dir }: Outcome): PastEnding | undefined {
  if (!record && !code) return undefined;
  const id = record?.result ?? sha256(canonical([reason, detail ?? null, dir ?? null, verdict ?? null]));
  const failure = { code: code ?? null, detail: detail ?? null, log: (code && log) || null };
  return { id, value: record?.value ?? verdict ?? null, ...failure, dir: dir ?? null };
}

/** A state that was written without `past` still has its latest result. */
export function pastOf({ past, result, value }: Partial<LastState> = {}): readonly PastEnding[] {
  return past ?? (result ? [{ id: result, value, code: null, detail: null, log: null, dir: null }] : []);
}

/** States as task kinds see them. */
export const lastSeenIn = (states: Readonly<Record<string, LastState>>): LastSeen[] =>
  Object.entries(states).map(([target, state]) => {
    const { job, unread, live, at, rerunAt } = state;
    return { target, job, isUnread: Boolean(unread ?? live), at, rerunAt, endings: pastOf(state) };
  });

const madeFrom = ({ ingredients }: ResultRecord): LastState["from"] =>
  Object.fromEntries(
    Object.entries(ingredients).flatMap(([name, result]) =>
      /^(need|want) /.test(name) ? [[name.slice(5), result]] : [],
    ),
  );

/**
 * Whether a target is no longer as a key took it at the time `at`. `then` is its result, or its state followed by a
 * hash. What was seen of a skipped target counts only if it is newer.
 */
function differs(then: string, at: number, now: LastState): boolean {
  const hadResult = !then.includes(" ");
  if (hadResult) return now.result !== then || now.live || now.state === "failed";
  if (!then.startsWith("skipped")) return hasResult(now.state);
  return now.at > at && (hasResult(now.state) || now.state === "failed");
}

/** A target that has moved on since a result was made from it. */
export const movedOn = ({ from = {}, at }: LastState, all: Readonly<Record<string, LastState>>): string | undefined =>
  Object.entries(from).find(([label, then]) => all[label] && differs(then, at, all[label]))?.[0];

interface Kept {
  readonly format: 1;
  readonly subject: string;
  readonly targets: Readonly<Record<string, LastState>>;
}

/**
 * The name under which a command's states are kept: its subject, and after a line break each parameter with `apart`
 * that is not at its default.
 */
export const statesName = ({ params = {}, dir }: Pipeline, values: JsonObject, subject: string): string =>
  Object.entries(params)
    .filter(
      ([name, param]) => param.apart && canonical(values[name] ?? null) !== canonical(defaultOf(name, param, dir)),
    )
    .reduce((all, [name]) => `${all}\n${name}=${canonical(values[name] ?? null)}`, subject);

const subjectIn = (statesName: string): string => statesName.replace(/\n.*/s, "");

const pathOf = (state: string, subject: string): string => `${state}/seen/${fileNameFor(subject)}.json`;
const read = (path: string): Kept | null => parseStored<Kept>(readIfThere(path), 1);

/** By label: the targets on hosts, and those that some target `recalls`. */
export const lastStates = (state: string, subject: string): Kept["targets"] =>
  read(pathOf(state, subject))?.targets ?? {};

export const knownStatesNames = (state: string): readonly string[] =>
  (ifThere(() => readdirSync(`${state}/seen`)) ?? []).flatMap((file) => read(`${state}/seen/${file}`)?.subject ?? []);

export const knownSubjects = (state: string): readonly string[] => [...new Set(knownStatesNames(state).map(subjectIn))];

/** Writes changes into a subject's file, and says how many targets it then has. */
export function noteStates(
  state: string,
  subject: string,
  changes: ReadonlyMap<string, Partial<LastState>>,
  at: number,
): number {
  const targets = { ...lastStates(state, subject) };
  for (const [label, change] of changes) {
    targets[label] = { state: "waiting", reason: "", ...targets[label], at, ...change };
  }
  writeAtomically(pathOf(state, subject), JSON.stringify({ format: 1, subject, targets } satisfies Kept));
  return Object.keys(targets).length;
}

/** Keeps what one command's events tell. A job is written down as soon as it is queued, in case the command is killed. */
export class StateRecorder {
  readonly #changes = new Map<string, Partial<LastState>>();
  readonly #reruns = new Map<string, number>();
  #before: Kept["targets"] | undefined;
  #targetsInFile = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly state: string,
    private readonly subject: string,
    private readonly isRecalled: (label: string) => boolean,
    private readonly now: () => number,
    private readonly isWanted: (label: string) => boolean,
  ) {}

  /** As earlier commands left it. */
  get before(): Kept["targets"] {
    this.#before ??= lastStates(this.state, this.subject);
    return this.#before;
  }

  /** `before` as task kinds see it, with the reruns of this command. */
  lastSeen(): LastSeen[] {
    return lastSeenIn(this.before).map((each) => ({ ...each, rerunAt: this.#reruns.get(each.target) ?? each.rerunAt }));
  }

  /** What the commands saw that had no parameter with `apart`. */
  lastSeenByDefault(): LastSeen[] {
    const subject = subjectIn(this.subject);
    return subject === this.subject ? this.lastSeen() : lastSeenIn(lastStates(this.state, subject));
  }

  noteRerun(label: string): void {
    if (!this.before[label]) return;
    const rerunAt = this.now();
    this.#reruns.set(label, rerunAt);
    this.#note(label, { rerunAt });
  }

  /** A target that waits for a deputy's work may be run by that deputy. One that is blocked or withheld was not. */
  #noteHeldBack({ target, reason }: Outcome, cause: Outcome): void {
    const last = this.before[target];
    if (cause.handedOver) this.#note(target, { unread: true, ...(!last && { reason }) });
    else if (last?.unread && !last.live && cause.state !== "waiting") this.#note(target, { unread: false });
  }

  #note(label: string, change: Partial<LastState>): void {
    this.#changes.set(label, { ...this.#changes.get(label), ...change });
  }

  observe(event: Event): void {
    if (event.type === "progress") this.#note(event.target, { progress: event.text });
    if (event.type === "queued") {
      this.#note(event.target, {
        state: "waiting",
        reason: `job ${event.job} is queued`,
        job: event.job,
        live: true,
        unread: true,
      });
      this.#saveSoon();
    }
    if (event.type !== "ended") return;
    const { target, state, reason, host, job, detached, record, unreachable, cause } = event.outcome;
    if (event.outcome.rerunOwed && (cause ?? event.outcome).handedOver) this.noteRerun(target);
    if (cause && this.isWanted(target)) this.#noteHeldBack(event.outcome, cause);
    // A target that was held back, skipped or out of reach was not looked at.
    if (
      unreachable ||
      cause ||
      state === "skipped" ||
      !(host ?? job ?? (this.isRecalled(target) || this.isWanted(target)))
    )
      return;
    const ending = this.isWanted(target) && pastEndingOf(event.outcome);
    if (ending) {
      const others = pastOf(this.before[target]).filter(({ id }) => id !== ending.id);
      this.#note(target, { past: [...others, { ...ending, at: this.now() }].slice(-PAST_LIMIT) });
    }
    const result = record && { value: record.value, result: record.result, from: madeFrom(record) };
    this.#note(target, { state, reason, job, live: detached, ...(!detached && { progress: undefined }), ...result });
    this.#note(target, { unread: Boolean(detached || event.outcome.handedOver) });
    // Nothing else would tell of this failure if the command were killed.
    if (ending && event.outcome.code) ifThere(() => this.save());
  }

  /** The file is written whole, so a large one gathers changes first: for a second, if it has 10,000 targets. */
  #saveSoon(): void {
    if (this.#targetsInFile < 100) ifThere(() => this.save());
    else this.#timer ??= setTimeout(() => quietly(() => this.save()), this.#targetsInFile / 10).unref();
  }

  save(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#changes.size === 0) return;
    // `before` must go on showing what earlier commands left.
    this.#before ??= this.before;
    this.#targetsInFile = noteStates(this.state, this.subject, this.#changes, this.now());
    this.#changes.clear();
  }
}
