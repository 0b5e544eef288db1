// What a plain script's being built rested on, and whether that still holds. It runs without the engine.

import {
  type Contents,
  contentOf,
  digestOf,
  type Entry,
  firstDifference,
  inputsOf,
  type Look,
  type Snapshot,
  signatureOf,
  snapshot,
  unsettledFor,
} from "../model/files.ts";
import { dictionary } from "../model/json.ts";
import { memo } from "../model/memo.ts";
import type { FilesUsed } from "../model/outcome.ts";
import { isGlob, tidy, under, unquote } from "../model/patterns.ts";
import type { ResultRecord } from "../model/record.ts";
import { type Tools, toolsOn } from "../model/tools.ts";
import type { HashCache } from "../services/hash-cache.ts";
import { entryAt, hashOnce, lookNow, readRecord } from "../services/local-files.ts";

/** All that a target's result rested on, besides the pipeline and the parameters. */
export interface Grounds extends FilesUsed {
  readonly target: string;
  /** Absent if it was skipped. */
  readonly key?: string | undefined;
  /** What its record held. A rerun can give the same key another. */
  readonly result?: string | undefined;
  /** The targets that it named. */
  readonly links: readonly string[];
  /** Its files' signatures when they last agreed with its record. While they stay, neither need be read. */
  signatures?: string | undefined;
  /** That record's tools, if it had any. */
  tools?: Tools | undefined;
}

/** The name in a pattern that is no glob. */
const nameIn = (pattern: string): string => unquote(tidy(pattern[0] === "?" ? pattern.slice(1) : pattern));

const isName = (pattern: string): boolean => pattern[0] !== "!" && !isGlob(nameIn(pattern));

function signaturesOf(entries: readonly (Entry | undefined)[]): string {
  let all = "";
  for (const entry of entries) all += `${entry ? signatureOf(entry) : ""},`;
  return all;
}

export class GroundsChecker {
  /** Some grounds have been given new signatures, which are worth keeping. */
  hasSigned = false;
  readonly #shared = new Map<string, Snapshot>();
  readonly #tools = new Map<string, string | undefined>();
  /** No later than any look at a file. */
  readonly #began = Date.now();

  constructor(
    private readonly dir: string,
    private readonly state: string,
    private readonly hashes: HashCache,
  ) {}

  look<A>(look: (cwd: string) => Look<A>): A {
    return lookNow(look(this.dir), this.hashes, this.#shared);
  }

  /** What lies at each of a target's inputs and outputs, if those are names. */
  #entries({ inputs, outputs }: Grounds): (Entry | undefined)[] {
    const entries: (Entry | undefined)[] = [];
    for (const input of inputs) entries.push(entryAt(under(this.dir, nameIn(input)), true));
    for (const output of outputs) entries.push(entryAt(under(this.dir, nameIn(output)), false));
    return entries;
  }

  /** What named files hold. A large one whose hash is not known gets a content that agrees with nothing. */
  #contents(patterns: readonly string[], entries: readonly (Entry | undefined)[]): Contents {
    const contents = dictionary();
    for (const [index, name] of patterns.map(nameIn).entries()) {
      const [entry, path] = [entries[index], under(this.dir, name)];
      const hash = entry && (entry.size < 1 << 20 ? hashOnce(path, entry, this.hashes) : this.hashes.get(path, entry));
      if (entry) contents[name] = contentOf(hash ?? "", entry);
    }
    return contents;
  }

  #haveSameContents({ inputs, read, outputs }: Grounds, written: Contents): boolean {
    const now = this.look((cwd) => inputsOf(cwd, inputs));
    return (
      now.unmatched.length === 0 &&
      digestOf(now.contents) === read &&
      firstDifference(this.look((cwd) => snapshot(cwd, outputs, "outputs")).contents, written) === undefined
    );
  }

  #hasSameTools({ path = process.env.PATH ?? "" }: Grounds, tools: Tools): boolean {
    const now = (name: string) => this.look((cwd) => toolsOn(cwd, path, [name], true))[name];
    return Object.entries(tools).every(
      ([name, hash]) => hash === memo(this.#tools, `${name}\0${path}`, () => now(name) ?? hash),
    );
  }

  #isProgram(path: string): boolean {
    const entry = entryAt(under(this.dir, path), true);
    return entry?.kind === "file" && (entry.mode & 0o100) !== 0;
  }

  /** Whether evaluating the target again would find the same record, with its files in place. */
  holds(grounds: Grounds, mayHaveNewRecord: (key: string) => boolean): boolean {
    const { key, signatures, tools } = grounds;
    if (key === undefined) return true;
    if (grounds.data?.some((path) => this.#isProgram(path))) return false;
    if (signatures !== undefined && signatures === signaturesOf(this.#entries(grounds)) && !mayHaveNewRecord(key))
      return !tools || this.#hasSameTools(grounds, tools);
    const record = this.#recordFor(grounds);
    if (!record || !this.#hasSameTools(grounds, record.tools ?? {})) return false;
    return this.#signIfAgreed(grounds, record) || this.#haveSameContents(grounds, record.outputs);
  }

  /** Gives the grounds new signatures, or none. It never looks through a directory or hashes a large file. */
  sign(grounds: Grounds): void {
    const record = this.#recordFor(grounds);
    if (record) this.#signIfAgreed(grounds, record);
  }

  /** Its record, if that still has the same result. Any signatures were for the record as it was, so they go. */
  #recordFor(grounds: Grounds): ResultRecord | undefined {
    grounds.signatures = undefined;
    const record = grounds.key === undefined ? null : readRecord(this.state, grounds.key);
    return record && record.result === grounds.result ? record : undefined;
  }

  /** In the usual case, each pattern names one file. False if they do not, or if a file may differ from the record. */
  #signIfAgreed(grounds: Grounds, { outputs: written, tools = {} }: ResultRecord): boolean {
    const { inputs, read, outputs } = grounds;
    const files = inputs.every(isName) && outputs.every(isName) ? this.#entries(grounds) : undefined;
    if (!files?.every((entry) => !entry || entry.kind === "file")) return false;
    if (digestOf(this.#contents(inputs, files)) !== read) return false;
    if (firstDifference(this.#contents(outputs, files.slice(inputs.length)), written) !== undefined) return false;
    if (files.every((entry) => !entry || unsettledFor(entry, this.#began) <= 0)) {
      grounds.signatures = signaturesOf(files);
      grounds.tools = Object.keys(tools).length > 0 ? tools : undefined;
      this.hasSigned = true;
    }
    return true;
  }
}
