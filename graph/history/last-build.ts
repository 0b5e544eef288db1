// The fast path. Looking at files takes far less than loading the engine and evaluating a large graph, so a command
// starts from what an earlier `make` of plain scripts looked at. This decides nothing itself: it only recalls
// decisions whose grounds are unchanged. Whatever goes wrong here, the engine will meet too, and can explain.

import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { upToDate } from "../model/decide.ts";
import { itemsMatching } from "../model/files.ts";
import { canonical, type JsonObject, parseStored, sha256 } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import type { Outcome } from "../model/outcome.ts";
import { many, type Pipeline, splitSelector, textOf, variablesRead, wholeText } from "../model/pipeline.ts";
import { quietly, readIfThere, writeAtomically } from "../services/fs.ts";
import { type HashCache, hashCacheIn } from "../services/hash-cache.ts";
import { type Moment, smallFilesIn } from "../services/small-files.ts";
import { type Grounds, GroundsChecker } from "./grounds.ts";

/** By label, the targets for which all is still as it was, as it is for all that they name. */
export type Unchanged = ReadonlyMap<string, Grounds>;

/** What a command would print if nothing had changed. */
export interface Printed {
  readonly stdout: string;
  readonly stderr: string;
}

interface Kept extends Printed {
  readonly format: 3;
  /** The caller's variables that the pipeline reads. */
  readonly variables: readonly string[];
  /** The files that the pipeline includes. */
  readonly included?: readonly string[];
  readonly globs: readonly (readonly [pattern: string, items: readonly string[]])[];
  readonly targets: readonly Grounds[];
  /** A moment before any record was read for the targets' signatures. */
  readonly records: Moment | undefined;
  /** A hash of the program, the pipeline and those variables. */
  readonly sources: string;
  /** A hash of the parameters, which may hold a password. */
  readonly params: string;
  readonly call: string;
}

/** The instances of these targets, and all that those named, whether in writing or by reading a file. */
function leadingTo(names: ReadonlySet<string>, targets: readonly Grounds[]): Grounds[] {
  const byLabel = new Map(targets.map((each) => [each.target, each]));
  const reached = new Set(targets.filter(({ target }) => names.has(splitSelector(target)[0])));
  for (const { links } of reached) for (const link of links) reached.add(byLabel.get(link) as Grounds);
  return [...reached];
}

/** Whether only files and variables could make a command go otherwise, and doing it again would leave no trace. */
function isRepeatable({ params = {}, targets }: Pipeline, outcomes: readonly Outcome[]): boolean {
  // A parameter that a variable gave may be a secret, which the kept text would show.
  if (Object.values(params).some(({ remember, subject, env }) => remember || subject || (env && process.env[env])))
    return false;
  const leavingTraces = new Set(
    Object.entries(targets).flatMap(([name, { recalls, outward, temporary }]) =>
      recalls || outward || temporary ? [name, ...many(recalls)] : [],
    ),
  );
  return outcomes.every(
    ({ target, state, files, always }) =>
      (state === "skipped" || files) && !always && !leavingTraces.has(splitSelector(target)[0]),
  );
}

export class LastBuild {
  /** The engine goes on with these, so that no file is hashed twice. */
  readonly hashes: HashCache;
  readonly #call: string;
  readonly #path: string;
  readonly #checker: GroundsChecker;
  /** The records before this command first read one here. */
  #records: Moment | undefined;
  /** What `replay` found, and for which pipeline. */
  #replayed: { readonly text: string; readonly found: Unchanged } | undefined;
  /** What the engine was told is unchanged. */
  #told: Unchanged | undefined;

  /** `program` differs between builds of this program. `call` is the command line, with all else that shapes its output. */
  constructor(
    private readonly file: string,
    private readonly state: string,
    private readonly program: () => string,
    call: readonly unknown[],
  ) {
    this.hashes = hashCacheIn(state);
    this.#checker = new GroundsChecker(dirname(file), state, this.hashes);
    this.#call = sha256(JSON.stringify([file, call]));
    // Sixteen files serve all command lines, so that they cannot pile up.
    this.#path = `${state}/repeated/${this.#call[0]}.json`;
  }

  #sourcesOf(text: string, variables: readonly string[]): string {
    return sha256([this.program(), JSON.stringify(variablesRead(variables)), text].join("\n"));
  }

  #applies({ sources, variables, globs }: Kept, text: string): boolean {
    const matchesAsBefore = ([pattern, items]: Kept["globs"][number]) =>
      this.#checker.look((cwd) => itemsMatching(cwd, pattern)).join("\0") === items.join("\0");
    return sources === this.#sourcesOf(text, variables) && globs.every(matchesAsBefore);
  }

  #unchangedAmong(targets: readonly Grounds[], since: Moment | undefined): Unchanged {
    const { records } = smallFilesIn(this.state);
    this.#records ??= records.now();
    const hasChanged = records.changesSince(since);
    const mayHaveNewRecord = (key: string) => hasChanged(`${key}.json`);
    const found = new Map<string, Grounds>();
    const changed = new Set<string>();
    for (const grounds of targets) {
      if (this.#checker.holds(grounds, mayHaveNewRecord)) found.set(grounds.target, grounds);
      else changed.add(grounds.target);
    }
    if (changed.size === 0) return found;
    const namers = new Map<string, string[]>();
    for (const { target, links } of targets) for (const link of links) memo(namers, link, () => []).push(target);
    for (const target of changed) {
      found.delete(target);
      for (const namer of namers.get(target) ?? []) changed.add(namer);
    }
    return found;
  }

  /** What the engine would print, if this call was made before and nothing has changed since. */
  replay(): Printed | undefined {
    return quietly(() => {
      const kept = parseStored<Kept>(readIfThere(this.#path), 3);
      if (kept?.call !== this.#call) return undefined;
      const read = (file: string) => ({ file, text: textOf(readFileSync(file)) });
      const text = wholeText({ ...read(this.file), included: kept.included?.map(read) ?? [] });
      if (!this.#applies(kept, text)) return undefined;
      this.#replayed = { text, found: this.#unchangedAmong(kept.targets, kept.records) };
      if (this.#replayed.found.size < kept.targets.length) return undefined;
      this.hashes.save();
      if (this.#checker.hasSigned) this.#write({ ...kept, records: this.#records });
      return kept;
    });
  }

  #write(kept: Kept): void {
    quietly(() => writeAtomically(this.#path, JSON.stringify(kept)));
  }

  /** Whether this very call has succeeded before on this pipeline, with the same instances. */
  isRepeated(text: string): boolean {
    return this.#replayed?.text === text;
  }

  /** By label, the instances of these targets that are as an earlier `make` with these parameters left them. */
  unchanged(text: string, params: JsonObject, names: ReadonlySet<string>): Unchanged | undefined {
    this.#told = this.#replayed?.text === text ? this.#replayed.found : this.#sinceNewest(text, params, names);
    return this.#told;
  }

  #sinceNewest(text: string, params: JsonObject, names: ReadonlySet<string>): Unchanged | undefined {
    return quietly(() => {
      const paths = readdirSync(dirname(this.#path)).map((name) => `${dirname(this.#path)}/${name}`);
      const newest = paths.reduce((a, b) => (statSync(a).mtimeMs > statSync(b).mtimeMs ? a : b));
      const kept = parseStored<Kept>(readIfThere(newest), 3);
      if (kept?.params !== sha256(canonical(params)) || !this.#applies(kept, text)) return undefined;
      return this.#unchangedAmong(leadingTo(names, kept.targets), kept.records);
    });
  }

  /** The unchanged targets that these outcomes lead to, and that have none of their own. */
  passedOver(outcomes: readonly Outcome[]): Grounds[] {
    const found = this.#replayed?.found;
    if (!found) return [];
    const ended = new Set(outcomes.map(({ target }) => target));
    const named = new Set(outcomes.flatMap(({ links = [] }) => links));
    const passed: Grounds[] = [];
    for (const label of named) {
      const grounds = ended.has(label) ? undefined : found.get(label);
      if (!grounds) continue;
      passed.push(grounds);
      for (const link of grounds.links) named.add(link);
    }
    return passed;
  }

  /** Whether a target that was found unchanged ended otherwise. Those that name it may then rest on its old result. */
  #isOvertaken({ target, record }: Outcome): boolean {
    const found = this.#told?.get(target);
    return found !== undefined && found.result !== record?.result;
  }

  /** Signs what has just been built, so that the next command need not read it. Gives the moment to keep with that. */
  #sign(targets: readonly Grounds[]): Moment | undefined {
    const { records } = smallFilesIn(this.state);
    const [now, hasChanged] = [records.now(), records.changesSince(this.#records)];
    const checker = new GroundsChecker(dirname(this.file), this.state, this.hashes);
    for (const each of targets) if (!each.signatures || hasChanged(`${each.key}.json`)) checker.sign(each);
    return now;
  }

  /** After a success, keeps what the command looked at, if it is one that can be repeated. */
  keep(
    pipeline: Pipeline,
    { params, globs }: { readonly params: JsonObject; readonly globs: ReadonlyMap<string, readonly string[]> },
    outcomes: readonly Outcome[],
    passedOver: readonly Grounds[],
    print: (outcomes: readonly Outcome[]) => Printed,
  ): void {
    if (!isRepeatable(pipeline, outcomes) || outcomes.some((each) => this.#isOvertaken(each))) return;
    const ofParams = Object.values(pipeline.params ?? {}).flatMap(({ env }) => env?.toLowerCase() ?? []);
    const variables = [...pipeline.variables, ...ofParams];
    const groundsOf = ({ target, record, links = [], files }: Outcome): Grounds => {
      const earlier = this.#replayed?.found.get(target);
      if (earlier && earlier === files) return earlier;
      const { inputs = [], outputs = [], read = "", path, data } = files ?? {};
      return { target, key: record?.key, result: record?.result, links, inputs, outputs, read, path, data };
    };
    const asCached = (each: Outcome) =>
      each.record ? ({ ...each, state: "cached", reason: upToDate } as Outcome) : each;
    const targets = [...outcomes.map(groundsOf), ...passedOver];
    this.#write({
      format: 3,
      sources: this.#sourcesOf(wholeText(pipeline), variables),
      included: pipeline.included.map(({ file }) => file),
      params: sha256(canonical(params)),
      call: this.#call,
      variables,
      globs: [...globs],
      targets,
      records: quietly(() => this.#sign(targets)),
      ...print(outcomes.map(asCached)),
    });
  }
}
