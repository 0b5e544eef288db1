// Works out which files an oracle script may read, so that they enter its key.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { globSync } from "tinyglobby";
import {
  fileNameFor,
  hashFile,
  ifThere,
  parseStored,
  readIfThere,
  stateDirName,
  writeAtomically,
} from "../../../graph/index.ts";

/** Content hashes, by path from the directory of the cases. */
export type Readable = Readonly<Record<string, string>>;

/** The files that a case's script wrote in its directory. They are not its inputs, unless someone else changes them. */
interface Leftovers {
  readonly format: 1;
  /** For a file that existed before the script changed it, `keyed` is the hash that represents it in the key. */
  readonly files: Readonly<Record<string, { readonly signature: string; readonly keyed?: string | undefined }>>;
}

export const declarationsName = "oracles.yaml";

const ledgerPath = (root: string, name: string) => join(root, stateDirName, "leftovers", `${fileNameFor(name)}.json`);

const leftoversOf = (root: string, name: string): Leftovers["files"] =>
  parseStored<Leftovers>(readIfThere(ledgerPath(root, name)), 1)?.files ?? {};

const hashOf = (root: string, path: string) => hashFile(join(root, path));

function signatureOf(root: string, path: string): string {
  const { size, mtimeNs } = statSync(join(root, path), { bigint: true });
  return `${size} ${mtimeNs}`;
}

const filesIn = (root: string, dir: string, pattern: string): string[] =>
  globSync(pattern, { cwd: join(root, dir), dot: true, ignore: ["work-*/**/*", declarationsName] }).map((path) =>
    join(dir, path),
  );

export const isScript = (path: string): boolean => /\.(sh|bash|py|awk|pl)$/.test(path);

/** The files that a script names by a path, from its case or any directory above: what follows a variable is such a path. */
function helpersIn(text: string, root: string, name: string): string[] {
  const paths = new Set(text.replace(/\$\{?\w+\}?/g, " ").match(/[\w.+-]+(\/[\w.+-]+)+/g));
  const bases = [join(root, name)];
  for (let base = root; bases.length < 8 && !bases.includes(base); base = dirname(base)) bases.push(base);
  const isRead = (base: string, path: string) => {
    const stats = ifThere(() => statSync(join(base, path)));
    if (!stats?.isFile()) return false;
    // Programs, what runs leave behind, and the system's own files change for reasons that are not the script's.
    const isData = !(stats.mode & 0o111) && !/(^|\/)work-/.test(path) && base !== "/";
    return isData || isScript(path) || path.endsWith(".ini");
  };
  const found = [...paths].flatMap((path) =>
    bases.filter((base) => isRead(base, path)).map((base) => join(base, path)),
  );
  return found.map((file) => relative(root, file)).filter((path) => !path.startsWith(`${name}/`));
}

/** The files beside the cases, and the INIs of other cases, whose names are words of a script. */
function neighboursIn(text: string, root: string, name: string): string[] {
  const words = new Set(text.match(/[\w.+-]+/g));
  return readdirSync(root).flatMap((entry) => {
    if (!words.has(entry) || entry === name) return [];
    const stats = statSync(join(root, entry), { throwIfNoEntry: false });
    if (stats?.isDirectory()) return filesIn(root, entry, "*.ini");
    return stats?.isFile() ? [entry] : [];
  });
}

/** A case's files, and what its script names, or the scripts that it names do. */
function pathsReadBy(root: string, name: string, script: string): string[] {
  const paths = new Set([join(name, script)]);
  const own = filesIn(root, name, "**");
  for (const path of paths) {
    if (!isScript(path) && path !== join(name, script)) continue;
    // PRISM's scripts name run.sh and each other in comments.
    const text = readFileSync(join(root, path), "utf8").replace(/^[ \t]*#.*/gm, "");
    const near = dirname(path) === name ? own : filesIn(root, dirname(path), "*");
    // Python imports a module by its name alone.
    const words = new Set(text.match(/[\w+-]+/g));
    const called = near.filter((each) => isScript(each) && words.has(basename(each).split(".")[0] ?? ""));
    for (const each of [...called, ...neighboursIn(text, root, name), ...helpersIn(text, root, name)]) paths.add(each);
  }
  return [...new Set([...own, ...paths])].sort();
}

/** What a case's script may read, less its own leftovers. */
export function readableBy(root: string, name: string, script: string): Readable {
  const left = leftoversOf(root, name);
  const entries = pathsReadBy(root, name, script).flatMap((path) => {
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
    if (path.startsWith(`${name}/golden`) || (was && was === now)) return [];
    // The user may have edited the file while the script ran, so the first change enters the key. Later ones do not.
    const keyed = earlier[path]?.keyed === was ? was : now;
    return [[path, { signature: signatureOf(root, path), keyed }]];
  });
  const leftovers: Leftovers = { format: 1, files: Object.fromEntries(entries) };
  writeAtomically(ledgerPath(root, name), JSON.stringify(leftovers));
}
