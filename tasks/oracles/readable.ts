import { readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { globSync } from "tinyglobby";
import { fileNameFor, ifThere, readIfThere, writeAtomically } from "../../graph/disk.ts";
import { parseStored, sha256 } from "../../graph/json.ts";
import { stateDirName } from "../../graph/language/pipeline.ts";

/** Content hashes, by path from the directory of the cases. */
export type Readable = Readonly<Record<string, string>>;

/** What a case's script wrote there. A file is an input again once someone else has changed it. */
interface Leftovers {
  readonly format: 1;
  /** `keyed` stands for the contents of a file that was there before the script first changed it. */
  readonly files: Readonly<Record<string, { readonly signature: string; readonly keyed?: string | undefined }>>;
}

export const declarationsName = "oracles.yaml";

const ledgerPath = (root: string, name: string) => join(root, stateDirName, "leftovers", `${fileNameFor(name)}.json`);

const leftoversOf = (root: string, name: string): Leftovers["files"] =>
  parseStored<Leftovers>(readIfThere(ledgerPath(root, name)), 1)?.files ?? {};

const hashOf = (root: string, path: string) => sha256(readFileSync(join(root, path)));

function signatureOf(root: string, path: string): string {
  const { size, mtimeNs } = statSync(join(root, path), { bigint: true });
  return `${size} ${mtimeNs}`;
}

const filesIn = (root: string, dir: string, pattern: string): string[] =>
  globSync(pattern, { cwd: join(root, dir), dot: true, ignore: ["work-*/**/*", declarationsName] }).map((path) =>
    join(dir, path),
  );

/** The files that a script names by a path, from its case or any directory above: what follows a variable is such a path. */
function helpersIn(text: string, root: string, name: string): string[] {
  const paths = new Set(text.replace(/\$\{?\w+\}?/g, " ").match(/[\w.+-]+(\/[\w.+-]+)+/g));
  const bases = [join(root, name)];
  for (let base = root; bases.length < 8 && !bases.includes(base); base = dirname(base)) bases.push(base);
  const isHelper = (file: string) => /\.(sh|bash|py|awk|pl|ini)$/.test(file) && ifThere(() => statSync(file).isFile());
  const found = [...paths].flatMap((path) => bases.map((base) => join(base, path)).filter(isHelper));
  return found.map((file) => relative(root, file)).filter((path) => !path.startsWith(`${name}/`));
}

/** A case's files less its script's leftovers, with the INIs of the cases and the files beside them that the script names. */
export function readableBy(root: string, name: string, script: string): Readable {
  const left = leftoversOf(root, name);
  const text = readFileSync(join(root, name, script), "utf8");
  const words = new Set(text.match(/[\w.+-]+/g));
  const named = readdirSync(root, { withFileTypes: true })
    .filter((entry) => words.has(entry.name) && entry.name !== name)
    .flatMap((entry) =>
      entry.isFile() ? [entry.name] : entry.isDirectory() ? filesIn(root, entry.name, "*.ini") : [],
    );
  const entries = [...new Set([...filesIn(root, name, "**"), ...named, ...helpersIn(text, root, name)])]
    .sort()
    .flatMap((path) => {
      const hash = left[path]?.signature === signatureOf(root, path) ? left[path].keyed : hashOf(root, path);
      return hash ? [[path, hash]] : [];
    });
  return Object.fromEntries(entries);
}

/** Notes the files that are new or changed since `before`, but for goldens, which may have been blessed meanwhile. */
export function noteLeftovers(root: string, name: string, before: Readable): void {
  const earlier = leftoversOf(root, name);
  const entries = filesIn(root, name, "**").flatMap((path) => {
    const was = before[path];
    const now = was && hashOf(root, path);
    if (path.startsWith(`${name}/golden/`) || (was && was === now)) return [];
    // The change may have been the user's, so it enters the key, but only the first time.
    const keyed = earlier[path]?.keyed === was ? was : now;
    return [[path, { signature: signatureOf(root, path), keyed }]];
  });
  const leftovers: Leftovers = { format: 1, files: Object.fromEntries(entries) };
  writeAtomically(ledgerPath(root, name), JSON.stringify(leftovers));
}
