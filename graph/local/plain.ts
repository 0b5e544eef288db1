import { existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import * as Effect from "effect/Effect";
import {
  announce,
  begin,
  changedMeanwhile,
  contextOf,
  type Ending,
  gateOf,
  permitOutward,
  reasonFor,
  retrying,
  surroundingsOf,
  unmatched,
} from "../begin.ts";
import { type Conduct, conductOf } from "../conduct.ts";
import { type Decision, decide } from "../decide.ts";
import { fileNameFor, processTag, readIfThere, removeEmptyDirectories, writeAtomically } from "../disk.ts";
import { Again, attempting, Failed, type Stop } from "../errors.ts";
import type { Json } from "../json.ts";
import { type Key, keyOf } from "../key.ts";
import { parseValue } from "../model/value.ts";
import { ownedPath } from "../owners.ts";
import { parentOf, splitPatterns } from "../patterns.ts";
import { type Contents, type ResultRecord, readRecord, recordOf, recordPath } from "../record.ts";
import type { Run } from "../run.ts";
import { scriptFailure } from "../script.ts";
import type { Result, Step } from "../task.ts";
import { type Call, type Means, secretsOf, type Work } from "../work.ts";
import { exclusively, runForeground, tailOf, within } from "./foreground.ts";
import { firstDifference } from "./observations.ts";
import type { Displaced } from "./store.ts";
import type { Snapshot } from "./workspace.ts";

/** A target with no `on`, `dir` or `job`: it runs beside the pipeline file, and its outputs are kept by content. */
class PlainTarget {
  readonly #inputs: Snapshot;
  readonly key: Key;
  /** Files in the way that were not its own, such as a program built by hand. */
  #displaced: readonly Displaced[] = [];

  constructor(
    private readonly run: Run,
    private readonly work: Work,
    private readonly means: Means,
  ) {
    this.#inputs = run.workspace.inputs(work.inputs);
    if (this.#inputs.unmatched.length > 0) throw unmatched("input", this.#inputs.unmatched);
    const ingredients = { ...work.ingredients };
    for (const [path, content] of Object.entries(this.#inputs.contents)) ingredients[`input ${path}`] = content;
    this.key = keyOf(ingredients);
    work.node.facts.key = this.key.hash;
    if (!means.call && !work.container)
      work.node.facts.files = { inputs: work.inputs, outputs: work.outputs, read: this.#inputs.contents };
  }

  #record(key: string): ResultRecord | null {
    const { state } = this.run.pipeline;
    // Looking first is cheaper than the exception.
    return existsSync(recordPath(state, key)) ? readRecord(state, key) : null;
  }

  /** The target's files as they are now: what its patterns match, and whatever else a record lists. */
  #present(record?: ResultRecord): Contents {
    const { workspace } = this.run;
    const present = { ...workspace.outputs(this.work.outputs).contents };
    for (const path of Object.keys(record?.outputs ?? {})) {
      const content = present[path] ?? workspace.output(path);
      if (content) present[path] = content;
    }
    return present;
  }

  decide(): Decision {
    const { run, work, key } = this;
    const asked = { rerun: work.node.rerun, always: work.always };
    const record = this.#record(key.hash);
    if (!record) {
      const last = run.journal.entries.get(work.label);
      const failure = last?.tried === key.hash ? last.failure : undefined;
      return decide(key, null, {
        ...asked,
        failure,
        previous: last?.key ? this.#record(last.key)?.ingredients : undefined,
      });
    }
    work.node.facts.log = record.log;
    const present = this.#present(record);
    const path = firstDifference(record.outputs, present);
    if (path === undefined) return decide(key, record, asked);
    const damage = `${path} ${present[path] ? "is not what these inputs gave" : "is missing"}`;
    return decide(key, record, { ...asked, damage, restorable: run.store.holdsAll(record.outputs) });
  }

  /** What a dry run reports. Where the result can be foreseen, dependents are judged by it. */
  foresee(decision: Decision): Ending {
    const reason = reasonFor(this.work, decision);
    if (decision.do !== "restore") {
      const { run, work } = this;
      const isRunning = run.locks.isHeld(`target-${work.label}`);
      Object.assign(work.node.facts, { gate: gateOf(work) }, isRunning && { detached: true, log: this.#log() });
      const expected = this.work.always && !this.work.node.rerun ? this.#record(this.key.hash) : null;
      return { state: "pending", reason, record: expected ?? undefined };
    }
    for (const [path, content] of Object.entries(decision.record.outputs))
      this.run.workspace.assumed.set(path, content);
    return { state: "pending", reason: `${reason}, and would be restored`, record: decision.record };
  }

  #clear(present: Contents): void {
    const { run, work } = this;
    const paths = Object.keys(present);
    run.owners.insistAlone(
      work.node.instance,
      paths.map((path) => ownedPath(undefined, path)),
    );
    const read = paths.find((path) => this.#inputs.contents[path] !== undefined);
    if (read) throw new Failed({ reason: `${read} is both its input and its output. Write to another file` });
    const saved = run.store.clear(work.label, present);
    if (!run.journal.entries.get(work.label)?.failure) this.#displaced = saved;
    // What a failed script left behind is no loss worth a word.
    if (this.#displaced.length > 0) {
      const text = `${saved.length === 1 ? "an output" : "outputs"} that it did not write moved to ${dirname(saved[0]?.kept ?? "")}`;
      run.emit({ type: "note", target: work.label, text });
    }
    run.workspace.forgetListings();
  }

  #restore(record: ResultRecord): boolean {
    const present = this.#present(record);
    this.#clear(
      Object.fromEntries(Object.entries(present).filter(([path, content]) => record.outputs[path] !== content)),
    );
    return Object.entries(record.outputs).every(
      ([path, content]) => present[path] === content || this.run.store.restore(path, content, record.modes?.[path]),
    );
  }

  /** A file that the key speaks for and that is no longer as it was: an input, or an output of a target that was used. */
  #shifted(): string | undefined {
    const { workspace } = this.run;
    const now = workspace.inputs(this.work.inputs);
    const input =
      firstDifference(this.#inputs.contents, now.contents) ?? firstDifference(this.#inputs.marks, now.marks);
    return input ?? this.#shiftedNeed();
  }

  #shiftedNeed(): string | undefined {
    for (const { record } of this.work.used) {
      if (!record || record.attempt) continue;
      const path = Object.keys(record.outputs).find((each) => this.run.workspace.output(each) !== record.outputs[each]);
      if (path) return path;
    }
    return undefined;
  }

  #log(suffix = ""): string {
    return `${this.run.pipeline.state}/logs/${this.key.hash.slice(0, 24)}${suffix}.log`;
  }

  #runScript(script: string): Effect.Effect<Result<Json>, Stop> {
    const { run, work } = this;
    const log = this.#log();
    work.node.facts.log = log;
    const valueFile = `${log}.${processTag}.value`;
    const command = { script, dir: run.pipeline.dir, env: { ...this.means.env, VALUE: valueFile }, log };
    return Effect.flatMap(runForeground(run, work, command), (status) =>
      attempting(() => {
        const written = statSync(valueFile, { throwIfNoEntry: false }) ? readIfThere(valueFile) : null;
        if (written !== null) rmSync(valueFile);
        const tail = tailOf(log);
        if (status !== 0) throw scriptFailure(status, log, tail);
        if (tail) run.emit({ type: "output", target: work.label, text: tail });
        return { value: parseValue(written, secretsOf(work), log) };
      }),
    );
  }

  surroundings() {
    const { run, work } = this;
    return Effect.map(run.hosts.here(run.pipeline.dir), (host) => surroundingsOf(run, work, host, run.pipeline.dir));
  }

  #runTask(call: Call): Effect.Effect<Result<Json>, Stop> {
    const { run, work, means } = this;
    const step = (name: string, { script, env, lock }: Step) => {
      const command = {
        script,
        dir: run.pipeline.dir,
        env: { ...means.env, ...env },
        log: this.#log(`.${fileNameFor(name)}`),
      };
      work.node.facts.log = command.log;
      const running = Effect.map(runForeground(run, work, command), (status) => ({ status, log: command.log }));
      return lock === undefined ? running : exclusively(run, work, [`lock-${lock}`], () => running, 0);
    };
    return Effect.flatMap(this.surroundings(), (surroundings) =>
      call.kind.run(call.args, {
        ...contextOf(run, call, surroundings),
        wants: means.wants,
        recalled: means.recalled,
        step,
      }),
    );
  }

  #commit({ value, files = [] }: Result<Json>): ResultRecord {
    const { run, work, key } = this;
    const { log } = work.node.facts;
    run.workspace.forgetListings();
    const shifted = this.#shifted();
    if (shifted) throw changedMeanwhile(shifted);
    const made = run.workspace.outputs([...work.outputs, ...files]);
    if (made.unmatched.length > 0) throw unmatched("output", made.unmatched, log);
    const record = { ...recordOf(work.label, key, value, made.contents), modes: run.store.keep(made.contents), log };
    writeAtomically(recordPath(run.pipeline.state, key.hash), JSON.stringify(record));
    return record;
  }

  /** Clears the way for a run. A record that it was asked to doubt does not outlast a failure. */
  #prepare(): void {
    const { run, work } = this;
    const present = this.#present();
    this.#clear(present);
    for (const output of splitPatterns(work.outputs).adding) {
      const wasDirectory = Object.keys(present).some((path) => path.startsWith(`${output}/`));
      if (wasDirectory) removeEmptyDirectories(run.workspace.absolute(output));
      mkdirSync(parentOf(run.pipeline.dir, output), { recursive: true });
    }
    if (work.node.rerun) rmSync(recordPath(run.pipeline.state, this.key.hash), { force: true });
    work.node.rerun = false;
  }

  /** With the target's lock held. Time has passed since the key was made, and another command may have been here. */
  perform(conduct: Conduct, giveBack: () => void): Effect.Effect<Ending, Stop | Again> {
    const { run, work, means } = this;
    return Effect.gen(this, function* () {
      const decision = yield* attempting(() => {
        const now = run.workspace.inputs(work.inputs);
        return firstDifference(this.#inputs.marks, now.marks) ? undefined : this.decide();
      });
      if (!decision) return yield* new Again();
      if (decision.do === "cached")
        return { state: "cached", reason: "another command built it", record: decision.record };
      const reason = reasonFor(work, decision);
      if (decision.do === "restore") {
        const restored = yield* attempting(() => this.#restore(decision.record));
        return restored ? { state: "restored", reason, record: decision.record } : yield* new Again();
      }
      yield* permitOutward(run, work, means.env);
      begin(run, work, reason);
      // A task kind that always runs is a check; when it finds everything as it was, nothing has been built.
      const checked = work.always && means.call && !work.node.rerun ? this.#record(this.key.hash) : null;
      yield* attempting(() => this.#prepare());
      const { run: script } = work.node.instance.definition;
      const doing = means.call
        ? this.#runTask(means.call)
        : script
          ? this.#runScript(script)
          : Effect.succeed({ value: null });
      const record = yield* within(work, conduct.timeout, doing).pipe(
        // The next script starts while this one's outputs are put away.
        Effect.tap(() => Effect.zipRight(Effect.sync(giveBack), Effect.yieldNow())),
        Effect.flatMap((result: Result<Json>) => attempting(() => result.skipped ?? this.#commit(result))),
        Effect.onError(() => Effect.ignore(attempting(() => run.store.giveBack(this.#displaced)))),
        Effect.catchTag("Failed", (failure) => retrying(run, work, failure, conduct.retries)),
      );
      if (typeof record === "string") return { state: "skipped", reason: record };
      const unchanged = checked?.result === record.result;
      return unchanged
        ? { state: "cached", reason: "checked again, and unchanged", record }
        : { state: "built", reason, record };
    });
  }
}

export const buildPlain = (run: Run, work: Work): Effect.Effect<Ending, Stop | Again> =>
  Effect.gen(function* () {
    const means = yield* work.means;
    const target = yield* attempting(() => new PlainTarget(run, work, means));
    let decision = yield* attempting(() => target.decide());
    const { rerun, instance } = work.node;
    // Only a script's result is all in its outputs and its value, and only one without a side effect can stand for another's.
    const { run: script, outward } = instance.definition;
    const shared = script && !outward && !work.always && !run.dryRun ? run.shared : undefined;
    const source = decision.do === "run" && !rerun && shared ? yield* shared.fetch(work, target.key) : undefined;
    if (source) decision = yield* attempting(() => target.decide());
    let ending: Ending;
    if (decision.do === "cached") ending = { state: "cached", reason: decision.reason, record: decision.record };
    else if (run.dryRun && !(run.runTasks && means.call)) return target.foresee(decision);
    else {
      const conduct = yield* conductOf(work);
      ending = yield* exclusively(
        run,
        work,
        [`target-${work.label}`, ...conduct.locks],
        (giveBack) => target.perform(conduct, giveBack),
        conduct.cores,
      );
    }
    const { record } = ending;
    const isShareable = record && !record.modes && record.result !== record.key;
    if (shared && isShareable && run.gates.has("upload")) yield* shared.upload(work, record, rerun);
    if (source && ending.state !== "built") return { ...ending, state: "restored", reason: `from ${source}` };
    if (means.call && record) {
      work.node.facts.verdict = record.value;
      yield* announce(run, means.call, record.value, () => target.surroundings());
    }
    return ending;
  });
