// Finds the pipeline file and the state directory that a command line refers to.
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { stateDirName } from "../../graph/index.ts";
import { packagedPipeline } from "./package.ts";

/** The value of an option that must be known before the pipeline's own flags are. */
function early(args: readonly string[], short: string, long: string): string | undefined {
  const joined = new RegExp(`^(?:${short}(.+)|${long}=(.*))$`);
  let found: string | undefined;
  for (const [index, arg] of args.entries()) {
    if (arg === "--") break;
    // In `--opt -fPIC`, the second word is the value of the first.
    const match = /^--[^=]+$/.test(args[index - 1] ?? "") && !arg.startsWith("--") ? null : joined.exec(arg);
    if (arg === short || arg === long) found = args[index + 1];
    else if (match) found = match[1] ?? match[2];
  }
  return found;
}

/** The pipeline that a command line is about. */
export interface Place {
  /** `directory` is the value of `-C`, and `named` that of `-f`. */
  readonly directory: string | undefined;
  readonly named: string | undefined;
  /** Relative to `directory`. */
  readonly file: string;
  readonly path: string;
  readonly state: string;
}

export function placeOf(args: readonly string[]): Place {
  const directory = early(args, "-C", "--directory");
  const named = early(args, "-f", "--pipeline");
  // Resolve links as changing to the directory would, since `..` behind a link leads somewhere else.
  const base = directory !== undefined && existsSync(directory) ? realpathSync(directory) : resolve(directory ?? ".");
  const file =
    named ?? ["pipeline.yaml", "pipeline.yml"].find((name) => existsSync(join(base, name))) ?? packagedPipeline;
  const path = resolve(base, file);
  // The default pipeline lies in the package, which is no place for a user's records.
  const isPackaged = existsSync(path) && realpathSync(path) === realpathSync(packagedPipeline);
  const userState = join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "omega-pipeline");
  return { directory, named, file, path, state: isPackaged ? userState : join(dirname(path), stateDirName) };
}

/** `-f`, `-C` and `--config` may also stand before the command, as they do for make and git. */
export function commandFirst(args: readonly string[]): readonly string[] {
  let at = 0;
  while (["-f", "-C", "--config"].includes(args[at] ?? "")) at += 2;
  return [...args.slice(at, at + 1), ...args.slice(0, at), ...args.slice(at + 1)];
}
