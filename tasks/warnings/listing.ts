// Produces the output of the `warnings` command.
import { SOURCE_RECORD } from "../builds/build-files.ts";
import { type Build, newOccurrences } from "./compare.ts";
import type { Warning } from "./forms.ts";
import { BadRequest, LocalLog } from "./local-log.ts";
import { Roots } from "./roots.ts";

export interface Request {
  readonly json?: boolean;
  readonly tree?: string;
  readonly against?: string;
  readonly againstTree?: string;
}

/** The output of `omega-pipeline warnings`, piece by piece. Nothing is yielded until the log has proved readable. */
export async function* listing(path: string, request: Request, note: (text: string) => void): AsyncGenerator<string> {
  const { json, tree, against, againstTree } = request;
  if (againstTree !== undefined && against === undefined) throw new BadRequest("--against-tree needs --against LOG.");
  const log = new LocalLog(path, tree);
  if (log.directories.trees.length === 0) {
    throw new BadRequest(`No ${SOURCE_RECORD} beside ${path} names the tree that was built. Name it with --tree DIR.`);
  }
  const roots = new Roots({ ...log.directories, builds: [] });
  const batches =
    against === undefined ? log.batches() : fresh(log, new LocalLog(against, againstTree, log.directories.trees), note);

  let count = 0;
  const opening = json ? '{"warnings": [' : "";
  for await (const batch of batches) {
    let text = "";
    for (const warning of batch) {
      const entry = { path: roots.path(warning), line: warning.line, message: warning.message, flag: warning.flag };
      text += json ? `${count ? "," : opening}\n${JSON.stringify(entry)}` : plain(entry);
      count++;
    }
    if (text) yield text;
  }
  if (json) yield `${count ? "\n" : opening}]}\n`;
  else yield `${count || "No"} ${against === undefined ? "" : "new "}warning${count === 1 ? "" : "s"}\n`;
}

const plain = ({ path, line, message, flag }: Warning): string =>
  `${path ?? "(no file)"}${line === null ? "" : `:${line}`}: ${message}${flag ? ` [${flag}]` : ""}\n`;

function pathsIn({ tally, roots }: Build): string[] {
  return [...new Set(Array.from(tally.counts.keys(), (warning) => roots.path(warning) ?? ""))];
}

/** A file outside the baseline's tree whose path ends like that of one inside the build's. */
function twinOf(before: Build, after: Build): string | undefined {
  const outside = pathsIn(before).filter((path) => path.startsWith("/"));
  if (outside.length === 0) return undefined;
  const inside = new Set(pathsIn(after).filter((path) => path && !path.startsWith("/")));
  return outside.find((path) => [...path.matchAll(/\//g)].some(({ index }) => inside.has(path.slice(index + 1))));
}

async function* fresh(log: LocalLog, baseline: LocalLog, note: (text: string) => void): AsyncGenerator<Warning[]> {
  const [before, after] = [await baseline.whole(), await log.whole()];
  if (baseline.isIncremental) note(`${baseline.path} is not of a clean build, so old warnings may be listed as new.`);
  if (log.isIncremental) note(`${log.path} is not of a clean build, so new warnings may be missing.`);
  const twin = twinOf(before, after);
  if (twin) {
    note(`${baseline.path} has warnings in ${twin}. If it was built from another tree, add --against-tree DIR.`);
  }
  const wanted = newOccurrences(before, after);
  for (const batch of after.batches) yield batch.filter((warning) => wanted.has(warning));
}
