// Lists and hashes a host's files over ssh. Questions that are asked together share one process.

import * as Effect from "effect/Effect";
import {
  type Disk,
  type Entry,
  Failed,
  type Hashed,
  type HostError,
  type Listing,
  memo,
  millisecondsIn,
  nameFrom,
  type Query,
  sh,
} from "../../../graph/index.ts";
import { lastLine } from "./config.ts";
import looks from "./looks.sh";
import { batched, type Run } from "./session-calls.ts";

const pathsPerCall = 200;

/** The bytes from which a file counts as large, for the choice of a program that hashes it. */
const large = 1 << 16;

/** The tests with which `find` chooses among the files below a query's path. */
function testsBelow({ depth, skip = [], glob }: Query): string[] {
  const skipped =
    skip.length > 0 ? ["(", ...skip.flatMap((name) => ["-o", "-name", name]).slice(1), ")", "-prune", "-o"] : [];
  const named = glob?.depth === 1 && glob.prefix ? ["-name", `${glob.prefix.replace(/[\\*?[]/g, "\\$&")}*`] : [];
  return depth > 0 ? ["-mindepth", "1", "-maxdepth", String(Math.min(depth, 4096)), ...skipped, ...named] : [];
}

const kinds: Readonly<Record<string, Entry["kind"]>> = { f: "file", "-": "file", d: "dir", l: "link" };

function parseListing(output: Buffer, follow: boolean): Map<string, Map<string, Entry>> {
  const fields = output.toString("latin1").split("\0");
  const name = (at: number) =>
    /[\x80-\xff]/.test(fields[at] ?? "") ? nameFrom(Buffer.from(fields[at] ?? "", "latin1")) : (fields[at] ?? "");
  const listings = new Map<string, Map<string, Entry>>();
  for (let at = 0; at + 4 < fields.length; at += 4) {
    const [type = "", mode = "", size, inode, modified = "", changed = ""] = name(at + 2).split(" ");
    const [kind, below] = [kinds[type[0] ?? ""] ?? "other", name(at + 1).replace(/^\//, "")];
    // A link that could not be followed leads nowhere.
    if (kind === "link" && follow && below === "") continue;
    memo(listings, name(at), () => new Map()).set(below, {
      ...{ kind, mode: Number.parseInt(mode, 8), size: Number(size), inode: Number(inode) },
      ...{ modified: millisecondsIn(modified), changed: millisecondsIn(changed) },
      text: kind === "link" ? name(at + 3) : undefined,
    });
  }
  return listings;
}

const absence = /: (No such file or directory|Not a directory|Too many levels of symbolic links|File name too long)$/;

export function diskOver(name: string, run: Run): Disk {
  const failure = (said: string) =>
    new Failed({ reason: `on ${name}: ${lastLine(said).replace(/^[\w/]+: (line \d+: )?/, "")}` });
  const reach = <A>(call: () => Promise<A>) => Effect.tryPromise({ try: call, catch: (error) => error as HostError });
  const listers = new Map<string, (path: string) => Promise<Listing | undefined>>();
  const listerFor = (query: Query) => {
    const { depth, follow, skip, glob, quiet } = query;
    return memo(listers, JSON.stringify([depth, follow, skip, glob?.depth === 1 && glob.prefix, quiet]), () =>
      batched(pathsPerCall, async (paths) => {
        const script = sh`below=(${testsBelow(query)}); describe_files ${follow ? "-H" : "-P"} ${[...new Set(paths)]}`;
        const { stdout, stderr } = await run(script, undefined, looks);
        const trouble = stderr.split("\n").find((line) => line !== "" && !absence.test(line));
        if (trouble && !quiet) throw failure(trouble);
        const listings = parseListing(stdout, follow);
        return paths.map((path) => listings.get(path));
      }),
    );
  };
  const hasherFor = (size: "small" | "large") =>
    batched(pathsPerCall, async (paths): Promise<(Hashed | null)[]> => {
      const { status, stdout, stderr } = await run(sh`hash_files ${size} ${paths}`, undefined, looks);
      const [now = "", ...lines] = stdout.toString().trimEnd().split("\n");
      if (status !== 0 || lines.length !== paths.length) throw failure(stderr || "its files could not be hashed");
      // BSD's date knows no fractions of a second.
      const at = millisecondsIn(now.replace(/N$/, ""));
      return lines.map((line) => (line === "-" ? null : { hash: line.replace(/^\\/, "").slice(0, 64), at }));
    });
  const [hashSmall, hashLarge] = [hasherFor("small"), hasherFor("large")];
  return {
    name: `${name}:`,
    list: (queries) =>
      reach(() => Promise.all(queries.map(async (query) => (await listerFor(query)(query.path)) ?? new Map()))),
    hash: (files) =>
      reach(() =>
        Promise.all(
          files.map(async ([path, { size }]) => (await (size < large ? hashSmall : hashLarge)(path)) ?? null),
        ),
      ),
  };
}
