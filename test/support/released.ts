// Builds and runs the last release that stored format 1, so that tests can open state that it really wrote.
import { execFile, execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { quote } from "../../graph/index.ts";
import { command, type Ended, made, type Options, until } from "./command.ts";
import type { Sandbox } from "./sandbox.ts";

const commit = "bd03278";
const root = join(import.meta.dirname, "../..");

let built: Promise<string> | undefined;

/** The path of the released command, which is built once from git's history and its own lock file. */
export const releasedCommand = () => (built ??= build());

async function build() {
  const home = join(root, "node_modules/.cache", `released-${commit}`);
  const entry = join(home, "dist/omega-pipeline.js");
  if (existsSync(entry)) return entry;
  if (spawnSync("git", ["cat-file", "-e", `${commit}^{commit}`], { cwd: root }).status !== 0) {
    throw new Error(`These tests build commit ${commit}, which this checkout lacks. Run git fetch --unshallow.`);
  }
  mkdirSync(dirname(home), { recursive: true });
  const dir = mkdtempSync(`${home}.`);
  const archive = execFileSync("git", ["archive", commit], { cwd: root, maxBuffer: Infinity });
  execFileSync("tar", ["-xf", "-"], { cwd: dir, input: archive });
  await promisify(execFile)("npm", ["ci", "--prefer-offline", "--no-audit", "--include=dev"], { cwd: dir });
  rmSync(join(dir, "node_modules"), { recursive: true });
  // Another test file may have built it meanwhile.
  if (existsSync(entry)) rmSync(dir, { recursive: true });
  else renameSync(dir, home);
  return entry;
}

function startNode(args: string[], { cwd, env }: Options) {
  const running = promisify(execFile)(process.execPath, args, {
    cwd,
    env: { PATH: process.env.PATH, HOME: join(cwd, ".home"), USER: "tester", LANG: "C.UTF-8", ...env },
    maxBuffer: Infinity,
  });
  const ended: Promise<Ended> = running
    .catch((failure) => failure)
    .then(({ stdout, stderr }) => ({ status: running.child.exitCode, stdout, stderr, text: stdout + stderr }));
  return { child: running.child, ended };
}

/** `make ARGS --json` by the released command. */
export async function releasedMake(cwd: string, args: string[] = [], env?: Options["env"]) {
  return made(await startNode([await releasedCommand(), "make", "--json", ...args], { cwd, env }).ended);
}

/** The same in a sandbox, with the released Omega pipeline. The world and its stand-ins are the present build's. */
export async function releasedMakeIn(world: Sandbox, args: string[]) {
  const words = [process.execPath, await releasedCommand(), "make", "--json", ...args];
  const { child, ended } = startNode([command, "sandbox", world.dir], { cwd: join(world.dir, "..") });
  child.stdin!.end(words.map(quote).join(" "));
  return made(await ended);
}

/** Repeats a `make` that stops waiting until the scheduler has each of these targets' jobs. Gives its last result. */
export async function untilSubmitted(make: () => ReturnType<typeof releasedMake>, targets: string[]) {
  let last!: Awaited<ReturnType<typeof make>>;
  await until(async () => {
    last = await make();
    if (last.status !== 4) throw new Error(`no job was left waiting; exit ${last.status}:\n${last.stderr}`);
    return targets.every((target) => /\bjob \S+ is\b/.test(last.targets[target]?.reason ?? ""));
  }, 100);
  return last;
}
