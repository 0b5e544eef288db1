// A child process as the channel of a session.

import { spawn } from "node:child_process";
import type { Channel } from "./session.ts";

/**
 * A channel to a child process. It gets a session of its own, so that it has no terminal and Ctrl-C reaches neither it
 * nor what it starts. On `close` it is left to finish, or is killed with its process group.
 */
export function processChannel(
  program: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv,
  onClose: "finish" | "kill" = "finish",
): Channel {
  const child = spawn(program, args, { env, detached: true, stdio: "pipe" });
  return {
    input: child.stdin,
    output: child.stdout,
    errors: child.stderr,
    closed: new Promise((resolve) => {
      child.on("error", (error) => resolve(`cannot start ${program}: ${error.message}`));
      // A process that it left behind may hold the pipes open, so there may never be a `close`.
      child.on("exit", () => setTimeout(resolve, 50, "").unref());
      child.on("close", () => resolve(""));
    }),
    close() {
      if (onClose === "finish") child.stdin.end();
      else {
        child.stdin.destroy();
        try {
          if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGTERM");
        } catch {
          // It has just ended by itself.
        }
      }
      child.stdout.destroy();
      child.stderr.destroy();
      child.unref();
    },
  };
}
