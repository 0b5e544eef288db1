// What a plain script's being built rested on, and whether that still holds. It runs without the engine.

import {
  type Contents,
  contentOf,
  type Entry,
  firstDifference,
  inputsOf,
  type Look,
  type Snapshot,
  signatureOf,
  snapshot,
  unsettledFor,
} from "../model/files.ts";
import { memo } from "../model/memo.ts";
import type { FilesUsed } from "../model/outcome.ts";
import { isGlob, under, unquote } from "../model/patterns.ts";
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

/** The file that a pattern names. Only a pattern that begins with `?` may have no entry. */
interface Named {
  readonly name: string;
  readonly entry: Entry | undefined;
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

  /** In the usual case, each pattern names one file. Otherwise this gives nothing. */
  #named(patterns: readonly string[], follow: boolean): Named[] | undefined {
    const files: Named[] = [];
    for (const pattern of patterns) {
      const isOptional = pattern[0] === "?";
      const written = isOptional ? pattern.slice(1) : pattern;
      if (pattern[0] === "!" || isGlob(written)) return undefined;
      const name = unquote(written);
      const entry = entryAt(under(this.dir, name), follow);
      if (entry ? entry.kind !== "file" : !isOptional) return undefined;
      files.push({ name, entry });
    }
    return files;
  }

  /** A short cut for `inputsOf` and `snapshot`, which have the last word if this says no. */
  #areAsExpected(files: readonly Named[], expected: Contents): boolean {
    const contentAt = (path: string, entry: Entry) => {
      const hash = entry.size < 1 << 20 ? hashOnce(path, entry, this.hashes) : this.hashes.get(path, entry);
      return hash ? contentOf(hash, entry) : null;
    };
    const isAsExpected = ({ name, entry }: Named) =>
      expected[name] === (entry && contentAt(under(this.dir, name), entry));
    return files.every(isAsExpected) && Object.keys(expected).length === files.filter(({ entry }) => entry).length;
  }

  #haveSameContents({ inputs, read, outputs }: Grounds, written: Contents): boolean {
    const now = this.look((cwd) => inputsOf(cwd, inputs));
    return (
      now.unmatched.length === 0 &&
      firstDifference(now.contents, read) === undefined &&
      firstDifference(this.look((cwd) => snapshot(cwd, outputs, "outputs")).contents, written) === undefined
    );
  }

  #hasSameTools({ path = process.env.PATH ?? "" }: Grounds, tools: Tools): boolean {
    const now = (name: string) => this.look((cwd) => toolsOn(cwd, path, [name], true))[name];
    return Object.entries(tools).every(
      ([name, hash]) => hash === memo(this.#tools, `${name}\0${path}`, () => now(name) ?? hash),
    );
  }

  /** Whether evaluating the target again would find the same record, with its files in place. */
  holds(grounds: Grounds, mayHaveNewRecord: (key: string) => boolean): boolean {
    const { key, tools } = grounds;
    if (key === undefined) return true;
    const inputs = this.#named(grounds.inputs, true);
    const outputs = inputs && this.#named(grounds.outputs, false);
    const files = outputs && inputs.concat(outputs);
    const signatures = files?.map(({ entry }) => entry && signatureOf(entry)).join();
    if (files && signatures === grounds.signatures && !mayHaveNewRecord(key))
      return !tools || this.#hasSameTools(grounds, tools);

    grounds.signatures = undefined;
    const record = readRecord(this.state, key);
    if (!record || record.result !== grounds.result || !this.#hasSameTools(grounds, record.tools ?? {})) return false;
    const agree = outputs && this.#areAsExpected(inputs, grounds.read) && this.#areAsExpected(outputs, record.outputs);
    if (!agree && !this.#haveSameContents(grounds, record.outputs)) return false;
    if (files?.every(({ entry }) => !entry || unsettledFor(entry, this.#began) <= 0)) {
      grounds.signatures = signatures;
      grounds.tools = Object.keys(record.tools ?? {}).length > 0 ? record.tools : undefined;
      this.hasSigned = true;
    }
    return true;
  }
}
