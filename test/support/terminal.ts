import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { commandLine } from "../../graph/index.ts";
import { command, until } from "./command.ts";

export const hasTerminal = spawnSync("script", ["--version"], { encoding: "utf8" }).stdout?.includes("util-linux");

/** Starts the built command on a terminal of 100 by 30, with `NO_COLOR`. */
export function onTerminal(args: string[], cwd: string) {
  const line = `stty cols 100 rows 30; exec ${commandLine([process.execPath, command, ...args])}`;
  const env = { PATH: process.env.PATH, HOME: cwd, USER: "tester", LANG: "C.UTF-8", TERM: "xterm", NO_COLOR: "1" };
  const child = spawn("script", ["-qec", line, "/dev/null"], { cwd, env });
  let seen = "";
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    seen += chunk;
  });
  return {
    type: (keys: string) => child.stdin.write(keys),
    shows: (pattern: RegExp, seconds?: number) =>
      until(() => pattern.test(seen), seconds).catch(() => {
        throw new Error(`${pattern} is not in:\n${seen.slice(-3000)}`);
      }),
    ended: once(child, "close").then(([status]) => ({ status, seen })),
  };
}
