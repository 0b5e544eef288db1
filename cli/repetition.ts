import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname } from "node:path";
import { readIfThere, writeAtomically } from "../graph/disk.ts";
import { parseStored, sha256 } from "../graph/json.ts";
import { textOf, variablesRead } from "../graph/language/pipeline.ts";
import { type Observation, undisturbed } from "../graph/local/observations.ts";
import { Workspace } from "../graph/local/workspace.ts";
import { parseRecord, recordPath } from "../graph/record.ts";
import { programStamp } from "./package.ts";
import type { Place } from "./place.ts";

/** What a `make` of plain scripts looked at, and what it would print if all that were still so. */
export interface Looked {
  /** The caller's variables that it read. */
  readonly variables: readonly string[];
  readonly globs: readonly (readonly [pattern: string, items: readonly string[]])[];
  readonly observations: readonly Observation[];
  readonly stdout: string;
  readonly stderr: string;
}

interface Kept extends Looked {
  readonly format: 1;
  /** Of the program, the command line, the pipeline and those variables. */
  readonly circumstances: string;
}

/**
 * One command line, run again. Looking at the files takes far less than loading the engine and evaluating a large graph,
 * so a repeated `make` starts here. This decides nothing itself: it only recalls decisions whose grounds are unchanged.
 */
export class Repetition {
  readonly workspace: Workspace;
  #undisturbed: ReadonlyMap<string, Observation> | undefined;
  readonly #call: string;
  readonly #path: string;
  #pipeline: string | undefined;

  constructor(
    private readonly place: Place,
    args: readonly string[],
  ) {
    this.workspace = new Workspace(dirname(place.path), place.state);
    this.#call = JSON.stringify([
      process.cwd(),
      homedir(),
      args,
      process.stderr.isTTY,
      process.env.NO_COLOR,
      process.env.TERM,
    ]);
    // Sixteen files serve all command lines, so that they cannot pile up.
    this.#path = `${place.state}/repeated/${sha256(this.#call)[0]}.json`;
  }

  #circumstances(pipelineText: string, variables: readonly string[]): string {
    return sha256([programStamp(), this.#call, JSON.stringify(variablesRead(variables)), pipelineText].join("\n"));
  }

  /** The targets that `replay` found undisturbed, if it was about the pipeline as the engine has since read it. */
  undisturbedIn(pipelineText: string): ReadonlyMap<string, Observation> | undefined {
    return pipelineText === this.#pipeline ? this.#undisturbed : undefined;
  }

  keep(pipelineText: string, looked: Looked): void {
    const circumstances = this.#circumstances(pipelineText, looked.variables);
    writeAtomically(this.#path, JSON.stringify({ format: 1, circumstances, ...looked } satisfies Kept));
  }

  /** Prints what the engine would and returns true, if nothing that it would look at has changed. */
  replay(): boolean {
    const { workspace, place } = this;
    try {
      const kept = parseStored<Kept>(readIfThere(this.#path), 1);
      if (!kept) return false;
      this.#pipeline = textOf(readFileSync(place.path));
      if (kept.circumstances !== this.#circumstances(this.#pipeline, kept.variables)) return false;
      if (kept.globs.some(([pattern, items]) => workspace.items(pattern).join("\0") !== items.join("\0"))) return false;
      const resultOf = (key: string) => parseRecord(readIfThere(recordPath(place.state, key)))?.result;
      this.#undisturbed = undisturbed(workspace, kept.observations, resultOf);
      if (this.#undisturbed.size < kept.observations.length) return false;
      workspace.hashes.save();
      process.stderr.write(kept.stderr);
      process.stdout.write(kept.stdout);
      return true;
    } catch {
      // The engine will meet the same trouble, and can explain it.
      return false;
    }
  }
}
