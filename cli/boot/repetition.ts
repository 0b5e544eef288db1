import { readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname } from "node:path";
import { quietly, readIfThere, writeAtomically } from "../../graph/disk.ts";
import { canonical, type JsonObject, parseStored, sha256 } from "../../graph/json.ts";
import { textOf, variablesRead } from "../../graph/language/pipeline.ts";
import { leadingTo, type Observation, type Undisturbed, undisturbed } from "../../graph/local/observations.ts";
import { Workspace } from "../../graph/local/workspace.ts";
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
  /** A hash of the program, the pipeline and those variables. */
  readonly grounds: string;
  /** A hash of the parameters, which may hold a password. */
  readonly params: string;
  /** A hash of the command line, and of what else shapes its output. */
  readonly call: string;
}

const groundsOf = (pipelineText: string, variables: readonly string[]): string =>
  sha256([programStamp(), JSON.stringify(variablesRead(variables)), pipelineText].join("\n"));

const holds = ({ grounds, variables, globs }: Kept, pipelineText: string, workspace: Workspace): boolean =>
  grounds === groundsOf(pipelineText, variables) &&
  globs.every(([pattern, items]) => workspace.items(pattern).join("\0") === items.join("\0"));

/**
 * Looking at the files takes far less than loading the engine and evaluating a large graph, so a command starts from what
 * an earlier `make` looked at. This decides nothing itself: it only recalls decisions whose grounds are unchanged.
 * Whatever goes wrong here, the engine will meet too, and can explain.
 */
export class Repetition {
  readonly workspace: Workspace;
  readonly #call: string;
  readonly #dir: string;
  readonly #path: string;
  /** What `replay` found, and for which pipeline. */
  #replayed: { readonly text: string; readonly found: ReadonlyMap<string, Undisturbed> } | undefined;

  constructor(
    readonly place: Place,
    args: readonly string[],
  ) {
    this.workspace = new Workspace(dirname(place.path), place.state);
    const { NO_COLOR, TERM } = process.env;
    this.#call = sha256(
      JSON.stringify([place.path, process.cwd(), homedir(), args, process.stderr.isTTY, NO_COLOR, TERM]),
    );
    this.#dir = `${place.state}/repeated`;
    // Sixteen files serve all command lines, so that they cannot pile up.
    this.#path = `${this.#dir}/${this.#call[0]}.json`;
  }

  keep(pipelineText: string, params: JsonObject, looked: Looked): void {
    const grounds = groundsOf(pipelineText, looked.variables);
    const kept: Kept = { format: 1, grounds, params: sha256(canonical(params)), call: this.#call, ...looked };
    quietly(() => writeAtomically(this.#path, JSON.stringify(kept)));
  }

  /** Prints what the engine would and returns true, if this call was made before and nothing has changed since. */
  replay(): boolean | undefined {
    return quietly(() => {
      const kept = parseStored<Kept>(readIfThere(this.#path), 1);
      if (kept?.call !== this.#call) return false;
      const text = textOf(readFileSync(this.place.path));
      if (!holds(kept, text, this.workspace)) return false;
      this.#replayed = { text, found: undisturbed(this.workspace, kept.observations) };
      if (this.#replayed.found.size < kept.observations.length) return false;
      this.workspace.hashes.save();
      process.stderr.write(kept.stderr);
      process.stdout.write(kept.stdout);
      return true;
    });
  }

  /** The instances of these targets that are as an earlier `make` with these parameters left them. */
  undisturbed(
    pipelineText: string,
    params: JsonObject,
    workspace: Workspace,
    targets: ReadonlySet<string>,
  ): ReadonlyMap<string, Undisturbed> | undefined {
    if (this.#replayed?.text === pipelineText) return this.#replayed.found;
    return quietly(() => {
      const paths = readdirSync(this.#dir).map((name) => `${this.#dir}/${name}`);
      const newest = paths.reduce((a, b) => (statSync(a).mtimeMs > statSync(b).mtimeMs ? a : b));
      const kept = parseStored<Kept>(readIfThere(newest), 1);
      if (kept?.params !== sha256(canonical(params)) || !holds(kept, pipelineText, workspace)) return undefined;
      return undisturbed(workspace, leadingTo(targets, kept.observations));
    });
  }
}
