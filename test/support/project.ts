import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { made, type Options, run, scratch, start, writeFiles } from "./command.ts";

/** A pipeline's text, with its indentation removed, a version, and `$RAN` for scripts to note that they ran. */
export function pipelineText(text: string, ranFile: string) {
  const indent = /^ *(?=\S)/m.exec(text)?.[0] ?? "";
  return `version: 1\n${text.replace(new RegExp(`^${indent}`, "gm"), "").replaceAll("$RAN", ranFile)}\n`;
}

/** A directory with a pipeline, and the built command run in it. */
export function project(pipeline: string, files: Record<string, string> = {}) {
  const ranFile = join(scratch(), "ran");
  const dir = scratch(files);
  const self = {
    dir,
    path: (path: string) => join(dir, path),
    read: (path: string) => readFileSync(join(dir, path), "utf8"),
    has: (path: string) => existsSync(join(dir, path)),
    write: (more: Record<string, string>) => writeFiles(dir, more),
    remove: (path: string) => rmSync(join(dir, path), { recursive: true }),
    define: (text: string) => writeFiles(dir, { "pipeline.yaml": pipelineText(text, ranFile) }),
    run: (args: string[], env?: Options["env"]) => run(args, { cwd: dir, env }),
    start: (args: string[], env?: Options["env"]) => start(args, { cwd: dir, env }),
    make: async (args: string[] = [], env?: Options["env"]) =>
      made(await self.run(["make", "--json", "--verbose", ...args], env)),
    /** What scripts have noted so far, in order. */
    noted: () => (existsSync(ranFile) ? readFileSync(ranFile, "utf8").split("\n").filter(Boolean) : []),
    /** What scripts have noted since the last call, sorted. */
    ran() {
      const lines = self.noted().sort();
      rmSync(ranFile, { force: true });
      return lines;
    },
  };
  self.define(pipeline);
  return self;
}

export function isRunning(pid: number) {
  try {
    process.kill(pid, 0);
    return !(existsSync(`/proc/${pid}/stat`) && /\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8")));
  } catch {
    return false;
  }
}
