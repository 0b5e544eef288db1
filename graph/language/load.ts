// Reads and checks a pipeline file, keeping the outcome for the next command.

import { readFileSync, statSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { Mistake, messageOf } from "../model/errors.ts";
import { parseStored, sha256 } from "../model/json.ts";
import { type Checked, limits, type Pipeline, textOf } from "../model/pipeline.ts";
import { quietly, readIfThere, writeAtomically } from "../services/fs.ts";
import type { Vocabulary } from "./check.ts";
import { identityOf } from "./identity.ts";

export interface LoadOptions extends Vocabulary {
  readonly file: string;
  readonly state: string;
  /** Differs between builds of this program, since each may check differently. */
  readonly program: string;
}

interface Kept {
  readonly format: 1;
  readonly digest: string;
  readonly checked: Checked;
}

/** Adds the file, line and column to a mistake in the pipeline. */
export async function located(pipeline: Pipeline, mistake: Mistake): Promise<Mistake> {
  if (!mistake.at) return mistake;
  const [{ compose }, { layerOf }] = await Promise.all([import("./compose.ts"), import("./includes.ts")]);
  const shown = (file: string) => (relative(".", file).startsWith("..") ? file : relative(".", file));
  const sources = [...pipeline.included.map(({ file, text }) => ({ file: shown(file), text })), pipeline];
  return compose(sources.map(layerOf)).locate(mistake);
}

const hasSameIncludes = ({ included }: Checked): boolean =>
  included.every(({ file, text }) => quietly(() => read(file)) === text);

function read(file: string): string {
  try {
    if (statSync(file).size <= limits.bytes) return textOf(readFileSync(file));
  } catch (error) {
    throw new Mistake({ message: `Cannot read the pipeline ${file}: ${messageOf(error)}. Name one with -f FILE.` });
  }
  throw new Mistake({ message: `${file} is larger than ${limits.bytes / 2 ** 20} MiB. Use for: to repeat targets.` });
}

/** Only a new check can tell which packages are installed now, so a pipeline whose kinds import any always gets one. */
const hasSameKinds = (dir: string, { userKinds = {}, kindPackages = {} }: Checked): boolean =>
  Object.keys(kindPackages).length === 0 &&
  Object.values(userKinds)
    .flatMap((sources) => Object.entries(sources))
    .every(([path, text]) => quietly(() => textOf(readFileSync(join(dir, path)))) === text);

/** Reads and checks a pipeline, or rejects with a mistake. Parsing is slow, so the outcome is kept under the file's hash. */
export async function loadPipeline(options: LoadOptions): Promise<Pipeline> {
  const { file, state } = options;
  const source = { file, text: read(file) };
  const digest = sha256(`${options.program}\n${source.text}`);
  const keptPath = join(state, "checked", `${sha256(resolve(file)).slice(0, 16)}.json`);
  const kept = parseStored<Kept>(readIfThere(keptPath), 1);
  const dir = dirname(resolve(file));
  const placed = (checked: Checked) => ({
    ...checked,
    ...source,
    dir,
    state,
    identity: identityOf(dir, state, checked.name),
  });
  if (kept?.digest === digest && hasSameIncludes(kept.checked) && hasSameKinds(dir, kept.checked))
    return placed(kept.checked);
  const { checkPipeline } = await import("./check.ts");
  const checked = await checkPipeline(source, options);
  // A read-only checkout can still be looked at.
  quietly(() => {
    writeAtomically(keptPath, JSON.stringify({ format: 1, digest, checked } satisfies Kept));
    writeAtomically(join(state, ".gitignore"), "*\n");
  });
  return placed(checked);
}
