// Guesses from a script's text which programs its result depends on.

import { posix } from "node:path";
import type { Entry, Listing, Look } from "./files.ts";
import { memo } from "./memo.ts";
import { tidy, under } from "./patterns.ts";

/** Programs by the name that a script calls them, each with the hash of its file. */
export type Tools = Readonly<Record<string, string>>;

const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

const bashWords = words(`
  alias break builtin case cd command continue declare do done echo elif else esac eval exec exit export false fi for
  function getopts hash if in kill let local mapfile popd printf pushd pwd read readarray readonly return select set
  shift shopt source test then time trap true type typeset ulimit umask unset until wait while`);

/** These come with every system and change with its updates, so they are no tools as long as they are the system's own. */
const baseUtilities = words(`
  awk base64 basename bash bc bzip2 cat chgrp chmod chown cksum cmp comm cp csplit cut date dd df diff dir dirname du
  egrep env expand expr fgrep file find flock fmt fold gawk getconf grep gunzip gzip head hostname id install join
  less link ln ls md5sum mkdir mkfifo mktemp more mv nice nl nohup nproc od paste pgrep pkill pr printenv ps readlink
  realpath rev rm rmdir sed seq setsid sh sha1sum sha256sum shasum shuf sleep sort split stat stdbuf sum sync tac
  tail tar tee timeout touch tr truncate tty uname uniq unlink unzip wc which who whoami xargs xz yes zcat zip`);

const isBaseUtility = (name: string, path: string): boolean =>
  baseUtilities.has(name) && /^(\/usr)?\/s?bin\//.test(path);

/** These start a program that is among their arguments. */
const starters = words("timeout xargs stdbuf flock srun mpirun mpiexec aprun jsrun taskset numactl valgrind");

/** These run the file that follows them. */
const interpreters =
  /^(\.|source|(ba|z|k|da)?sh|(python|perl|ruby|lua|tclsh)[\d.]*|Rscript|julia|node|octave|gnuplot)$/;

/** After one of these, a program that is no script is taken to be what the script has just built. */
const builders =
  /^(g?make|cmake|ninja|meson|cargo|go|(mpi|g|nv)?(cc|c\+\+|cxx|fortran|f90)|g\+\+|clang(\+\+)?|ftn|CC)$/;

/** Words after which a command begins. */
const beforeCommand = words("! { command do elif else env exec if nice nohup then time until while");

/** A script's simple commands as lists of words, without comments, quotes or the files of redirections. */
function commandsIn(script: string): string[][] {
  return script
    .replace(/\\\n/g, " ")
    .replace(/(^|\s)#.*/g, "$1")
    .replace(/\b((?:ba|z|k|da)?sh|python[\d.]*|perl)\s*<(?![<(])/g, "$1 ")
    .replace(/\$\{\w+:?[-=]([^\s{}$]+)\}/g, "$1")
    .replace(/\d?[<>]+[&|]?\s*(?!\()[^\s;|&)]+/g, " ")
    .split(/[\n;|&()`]+/)
    .map((command) =>
      command
        .replace(/["']/g, "")
        .replace(/\$\{?PWD\}?\//g, "./")
        .replace(/\$\{?HOME\}?\//g, "~/")
        .split(/\s+/)
        .filter(Boolean),
    );
}

export interface Mentions {
  /** Words that may name a program on `PATH`, and paths from `/` or `~/` that may be programs. */
  readonly programs: readonly string[];
  /** Relative paths that the script runs, or has an interpreter run. */
  readonly run: readonly string[];
  /** Relative paths that it hands to another program, such as `mpirun`, which runs them if they are executable. */
  readonly passed: readonly string[];
  /** The variables that it runs as commands. */
  readonly called: readonly string[];
}

const isName = (word: string): boolean => /^[A-Za-z_][\w.+-]*$/.test(word) && !bashWords.has(word);
const isPath = (word: string): boolean => /^([^-$*?[{~=]|~\/)[^$*?[{=]*$/.test(word);

/** The words of a variable's value that may name a program. */
export const programsIn = (value: string): string[] =>
  value.split(/\s+/, 20).filter((word, index) => isName(word) || (index === 0 && word[0] === "/"));

const scripts = new Map<string, Mentions>();

export const mentionsIn = (script: string): Mentions =>
  memo(scripts, script, () => {
    const [programs, run, passed, called] = [
      new Set<string>(),
      new Set<string>(),
      new Set<string>(),
      new Set<string>(),
    ];
    let [dir, hasBuilt] = [".", false];
    const keep = (paths: Set<string>, path: string) => {
      // Whether a `cd` is still in force cannot be told from the text, so both places count.
      if (!hasBuilt || /\.(sh|py|pl|rb|jl|R)$/.test(path)) paths.add(tidy(path)).add(posix.join(dir, path));
    };
    for (const command of commandsIn(script)) {
      const start = command.findIndex((word) => !beforeCommand.has(word) && !/^\w+=/.test(word));
      const [first = "", second = ""] = command.slice(start);
      let interpreter: string | undefined;
      for (const [index, written] of (first === "echo" || first === "printf" ? [] : command).entries()) {
        const word = written.replace(/^\w+=/, "");
        const before = command[index - 1] ?? "";
        const isShell = interpreter?.endsWith("sh");
        // `bash -o pipefail FILE`
        if (isShell && /^[-+]\w*o$/.test(before)) continue;
        if (isName(word)) programs.add(word);
        const isRun =
          interpreter || (index === start && word.includes("/")) || (before === "-f" && /awk$|^sed$/.test(first));
        const variable = /^\$\{?(\w+)\}?$/.exec(word)?.[1];
        if (variable && (interpreter || index === start)) called.add(variable);
        if (isPath(word) && /^[/~]/.test(word)) {
          if (isRun || starters.has(first)) programs.add(word);
        } else if (isPath(word) && isRun) keep(run, word);
        else if (
          isPath(word) &&
          (starters.has(first) ? word.includes("/") : /^\.\.?\//.test(word) && !baseUtilities.has(first))
        )
          keep(passed, word);
        const isInlineCode = (isShell ? /^-\w*c$/ : /^-[cme]$/).test(word);
        const name = posix.basename(word);
        if (word[0] !== "-" || isInlineCode)
          interpreter = interpreters.test(name) && (word !== "." || index === start) ? name : undefined;
      }
      if (first === "cd" && isPath(second) && second[0] !== "/") dir = second;
      hasBuilt ||= builders.test(first);
    }
    // A script that compiles or writes a program before it runs it does not depend on what was there.
    const made = new Set([...script.matchAll(/(?:\s-o|>)\s*["']?([^\s;|&)"']+)/g)].map(([, path]) => tidy(path ?? "")));
    const found = (paths: Set<string>) => [...paths].filter((path) => !made.has(path));
    return { programs: found(programs), run: found(run), passed: found(passed), called: [...called] };
  });

/** A tool that both know, and that differs. One that has come or gone says more of a login than of a result. */
export const changedTool = (then: Tools, now: Tools): string | undefined =>
  Object.keys(then).find((name) => now[name] !== undefined && now[name] !== then[name]);

/** The tools that these names stand for on a `PATH`. The base system's utilities are left out, unless `all` are wanted. */
export function* toolsOn(cwd: string, path: string, names: readonly string[], all = false): Look<Tools> {
  const dirs = path.split(":").map((dir) => posix.resolve(cwd, dir));
  const places = names.flatMap((name) =>
    (name.includes("/") ? [under(cwd, name)] : dirs.map((dir) => `${dir}/${name}`)).map((file) => ({ name, file })),
  );
  const listings: Listing[] = yield {
    list: places.map(({ file }) => ({ path: file, depth: 0, follow: true, quiet: true })),
  };
  const found = new Map<string, readonly [string, Entry]>();
  for (const [index, { name, file }] of places.entries()) {
    const entry = listings[index]?.get("");
    if (entry?.kind === "file" && entry.mode & 0o111 && !found.has(name)) found.set(name, [file, entry]);
  }
  const tools = [...found].filter(([name, [file]]) => all || !isBaseUtility(name, file));
  // A program that may be run but not read is known by its size and time.
  const readable = tools.filter(([, [, { mode }]]) => (mode & 0o444) === 0o444 || !(mode & 0o001));
  const hashes: (string | null)[] = readable.length > 0 ? yield { hash: readable.map(([, file]) => file) } : [];
  const byName = new Map(readable.map(([name], index) => [name, hashes[index]]));
  return Object.fromEntries(
    tools.map(([name, [, { size, modified }]]) => [name, byName.get(name) ?? `${size}:${modified}`]),
  );
}
