import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const command = process.env.TEST_COMMAND!;

/** A new directory holding these files. It is removed when the test run ends. */
export function scratch(files: Record<string, string> = {}) {
  const dir = mkdtempSync(join(process.env.TEST_SCRATCH!, "t"));
  writeFiles(dir, files);
  return dir;
}

export function writeFiles(dir: string, files: Record<string, string>) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
}

export interface Ended {
  status: number | null;
  stdout: string;
  stderr: string;
  /** Both streams. */
  text: string;
}

export interface Options {
  cwd: string;
  env?: Record<string, string | undefined>;
  /** An installed copy of the command, to start instead of the one built for this test run. */
  program?: string;
}

/** Starts the built command. It sees none of the caller's settings or tokens: HOME is below `cwd`. */
export function start(args: string[], { cwd, env, program = command }: Options) {
  const child = spawn(process.execPath, [program, ...args], {
    cwd,
    env: { PATH: process.env.PATH, HOME: join(cwd, ".home"), USER: "tester", LANG: "C.UTF-8", ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const seen = { stdout: "", stderr: "", text: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (chunk) => {
      seen[stream] += chunk;
      seen.text += chunk;
    });
  }
  const ended = new Promise<Ended>((resolve) => child.on("close", (status) => resolve({ status, ...seen })));
  return { child, seen, ended };
}

export const run = (args: string[], options: Options) => start(args, options).ended;

export interface Made extends Ended {
  targets: Record<string, { target: string; state: string; key: string; reason: string; value: any; log?: string }>;
  states: Record<string, string>;
  next: string | null;
}

/** Reads the output of `make --json`. */
export function made(ended: Ended): Made {
  if (!ended.stdout) throw new Error(`no JSON; exit ${ended.status}:\n${ended.stderr}`);
  const { targets, next } = JSON.parse(ended.stdout);
  return {
    ...ended,
    next,
    targets: Object.fromEntries(targets.map((each: any) => [each.target, each])),
    states: Object.fromEntries(targets.map((each: any) => [each.target, each.state])),
  };
}

export async function until(condition: () => unknown, seconds = 200) {
  const deadline = Date.now() + seconds * 1000;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`still false after ${seconds} s: ${condition}`);
    await sleep(20);
  }
}
