// The fast path. Looking at files takes far less than loading the engine and evaluating a large graph, so a command
// starts from what an earlier `make` of plain scripts looked at. This decides nothing itself: it only recalls
// decisions whose grounds are unchanged. Whatever goes wrong here, the engine will meet too, and can explain.

import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { upToDate } from "../model/decide.ts";
import {
  type Contents,
  contentOf,
  firstDifference,
  inputsOf,
  itemsMatching,
  type Look,
  type Snapshot,
  snapshot,
} from "../model/files.ts";
import { canonical, type JsonObject, parseStored, sha256 } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import type { FilesUsed, Outcome } from "../model/outcome.ts";
import { under } from "../model/patterns.ts";
import { many, type Pipeline, splitSelector, textOf, variablesRead, wholeText } from "../model/pipeline.ts";
import type { ResultRecord } from "../model/record.ts";
import { toolsOn } from "../model/tools.ts";
import { quietly, readIfThere, writeAtomically } from "../services/fs.ts";
import { type HashCache, hashCacheIn } from "../services/hash-cache.ts";
import { entryAt, hashOnce, lookNow, readRecord } from "../services/local-files.ts";

/** What a plain script's being built rested on, besides the pipeline and the parameters. */
interface Grounds extends FilesUsed {
  readonly target: string;
  /** Absent if it was skipped. */
  readonly key?: string | undefined;
  /** What its record held. A rerun can give the same key another. */
  readonly result?: string | undefined;
  /** The targets that it named. */
  readonly links: readonly string[];
}

/** A target for which all is still as it was, as it is for all that it names. */
export interface Unchanged extends Grounds {
  /** Evaluating it again would give the same key and find this. Null if it was skipped. */
  readonly record: ResultRecord | null;
}

/** What a command would print if nothing had changed. */
export interface Printed {
  readonly stdout: string;
  readonly stderr: string;
}

interface Kept extends Printed {
  readonly format: 2;
  /** The caller's variables that the pipeline reads. */
  readonly variables: readonly string[];
  /** The files that the pipeline includes. */
  readonly included?: readonly string[];
  readonly globs: readonly (readonly [pattern: string, items: readonly string[]])[];
  readonly targets: readonly Grounds[];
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
  readonly #dir: string;
  readonly #call: string;
  readonly #path: string;
  readonly #shared = new Map<string, Snapshot>();
  readonly #tools = new Map<string, string | undefined>();
  /** What `replay` found, and for which pipeline. */
  #replayed: { readonly text: string; readonly found: ReadonlyMap<string, Unchanged> } | undefined;

  /** `program` differs between builds of this program. `call` is the command line, with all else that shapes its output. */
  constructor(
    private readonly file: string,
    private readonly state: string,
    private readonly program: () => string,
    call: readonly unknown[],
  ) {
    this.#dir = dirname(file);
    this.hashes = hashCacheIn(state);
    this.#call = sha256(JSON.stringify([file, call]));
    // Sixteen files serve all command lines, so that they cannot pile up.
    this.#path = `${state}/repeated/${this.#call[0]}.json`;
  }

  #look<A>(look: (cwd: string) => Look<A>): A {
    return lookNow(look(this.#dir), this.hashes, this.#shared);
  }

  #sourcesOf(text: string, variables: readonly string[]): string {
    return sha256([this.program(), JSON.stringify(variablesRead(variables)), text].join("\n"));
  }

  #applies({ sources, variables, globs }: Kept, text: string): boolean {
    const matchesAsBefore = ([pattern, items]: Kept["globs"][number]) =>
      this.#look((cwd) => itemsMatching(cwd, pattern)).join("\0") === items.join("\0");
    return sources === this.#sourcesOf(text, variables) && globs.every(matchesAsBefore);
  }

  #holds(
    { result, inputs, read, outputs, path = process.env.PATH ?? "" }: Grounds,
    record: ResultRecord | null,
  ): boolean {
    if (record?.result !== result) return false;
    const isSameTool = ([name, hash]: [string, string]) =>
      hash ===
      memo(this.#tools, `${name}\0${path}`, () => this.#look((cwd) => toolsOn(cwd, path, [name], true))[name] ?? hash);
    if (!Object.entries(record?.tools ?? {}).every(isSameTool)) return false;
    const written = record?.outputs ?? {};
    if (this.#areFiles(inputs, read, true) && this.#areFiles(outputs, written, false)) return true;
    const now = this.#look((cwd) => inputsOf(cwd, inputs));
    return (
      now.unmatched.length === 0 &&
      firstDifference(now.contents, read) === undefined &&
      firstDifference(this.#look((cwd) => snapshot(cwd, outputs, "outputs")).contents, written) === undefined
    );
  }

  /** A short cut for the usual case: each pattern names one file, which is as expected. */
  #areFiles(patterns: readonly string[], expected: Contents, follow: boolean): boolean {
    return patterns.every((pattern) => {
      const path = under(this.#dir, pattern);
      const entry = expected[pattern] ? entryAt(path, follow) : undefined;
      const hash =
        entry?.kind === "file" &&
        (entry.size < 1 << 20 ? hashOnce(path, entry, this.hashes) : this.hashes.get(path, entry));
      return hash && contentOf(hash, entry) === expected[pattern];
    });
  }

  #unchangedAmong(targets: readonly Grounds[]): Map<string, Unchanged> {
    const found = new Map<string, Unchanged>();
    const changed = new Set<string>();
    for (const grounds of targets) {
      const record = grounds.key === undefined ? null : readRecord(this.state, grounds.key);
      if (this.#holds(grounds, record)) found.set(grounds.target, Object.assign(grounds, { record }));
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
      const kept = parseStored<Kept>(readIfThere(this.#path), 2);
      if (kept?.call !== this.#call) return undefined;
      const read = (file: string) => ({ file, text: textOf(readFileSync(file)) });
      const text = wholeText({ ...read(this.file), included: kept.included?.map(read) ?? [] });
      if (!this.#applies(kept, text)) return undefined;
      this.#replayed = { text, found: this.#unchangedAmong(kept.targets) };
      if (this.#replayed.found.size < kept.targets.length) return undefined;
      this.hashes.save();
      return kept;
    });
  }

  /** By label, the instances of these targets that are as an earlier `make` with these parameters left them. */
  unchanged(text: string, params: JsonObject, names: ReadonlySet<string>): ReadonlyMap<string, Unchanged> | undefined {
    if (this.#replayed?.text === text) return this.#replayed.found;
    return quietly(() => {
      const paths = readdirSync(dirname(this.#path)).map((name) => `${dirname(this.#path)}/${name}`);
      const newest = paths.reduce((a, b) => (statSync(a).mtimeMs > statSync(b).mtimeMs ? a : b));
      const kept = parseStored<Kept>(readIfThere(newest), 2);
      if (kept?.params !== sha256(canonical(params)) || !this.#applies(kept, text)) return undefined;
      return this.#unchangedAmong(leadingTo(names, kept.targets));
    });
  }

  /** After a success, keeps what the command looked at, if it is one that can be repeated. */
  keep(
    pipeline: Pipeline,
    { params, globs }: { readonly params: JsonObject; readonly globs: ReadonlyMap<string, readonly string[]> },
    outcomes: readonly Outcome[],
    print: (outcomes: readonly Outcome[]) => Printed,
  ): void {
    if (!isRepeatable(pipeline, outcomes)) return;
    const ofParams = Object.values(pipeline.params ?? {}).flatMap(({ env }) => env?.toLowerCase() ?? []);
    const variables = [...pipeline.variables, ...ofParams];
    const kept: Kept = {
      format: 2,
      sources: this.#sourcesOf(wholeText(pipeline), variables),
      included: pipeline.included.map(({ file }) => file),
      params: sha256(canonical(params)),
      call: this.#call,
      variables,
      globs: [...globs],
      targets: outcomes.map(({ target, record, links = [], files }) => {
        const { inputs = [], outputs = [], read = {}, path } = files ?? {};
        return { target, key: record?.key, result: record?.result, links, inputs, outputs, read, path };
      }),
      ...print(
        outcomes.map((each) => (each.record ? ({ ...each, state: "cached", reason: upToDate } as Outcome) : each)),
      ),
    };
    quietly(() => writeAtomically(this.#path, JSON.stringify(kept)));
  }
}
