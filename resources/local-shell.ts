// Runs foreground scripts in long-lived shells.

import { type ChildProcess, spawn } from "node:child_process";
import { constants } from "node:os";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { bytesOf, Failed, inheritedVariables, LocalShell, type ShellCommand } from "../graph/index.ts";

/**
 * Forking Node is slow, so a few shells stay open and fork a subshell per script. Each leads a process group. Its
 * watcher reads a pipe that only we hold open, and kills the group when we are gone, however that came about.
 */
const workerProgram = [
  "(trap '' TERM; read -r -u 3; kill -KILL 0) >/dev/null 2>&1 </dev/null & exec 3<&-",
  "disown",
  "trap : TERM",
  // A request begins with its length, since bash reads byte by byte unless it is given -N, which came with 4.1.
  "((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] > 400)) && __count=-N || __count=-n",
  `while read -r -d '' $__count 9 __script && IFS= read -r -d '' $__count $((10#$__script)) __script; do eval "$__script"; echo $?; done`,
].join("; ");

/** Milliseconds that a script gets to tidy up when it is interrupted. */
const courtesy = 2000;

const inHex = (text: string): string => Buffer.from(bytesOf(text)).toString("hex").replace(/../g, "\\x$&");

/** A word on one line, so that bash's line numbers are the script's own, and in ASCII, so that no locale miscounts it. */
const word = (text: string): string =>
  `$'${text
    .replace(/[\\']/g, "\\$&")
    .replaceAll("\0", "")
    .replace(/[^ -~]+/g, inHex)}'`;

const builtins = new Set(
  `alias bg bind break builtin caller cd command compgen complete compopt continue coproc declare dirs disown echo enable
  exec exit export false fc fg getopts hash help history jobs kill let local logout mapfile popd printf pushd pwd read
  readarray readonly return set shift shopt suspend test time times true type typeset ulimit umask unalias unset
  wait`.split(/\s+/),
);

/** A lone program with plain arguments takes its shell's place, as under `bash -c`. That saves a fork. */
function execIfAlone(script: string): string {
  const name = /^([\w./+-]+) [\w./+=:,@%<> -]*\n?$/.exec(script)?.[1];
  return name && !builtins.has(name) ? `exec ${script}` : script;
}

function requestFor({ script, dir, env, log }: ShellCommand): string {
  const variables = Object.entries(env).map(([name, value]) => `export ${name}=${word(value)}; `);
  // In a subshell $$ is the worker, so a script gets a real process if it speaks of its own or takes in code that might.
  const body = /\$\{?(\$|PPID)|\b(source|eval|trap)\b|(^|[;&|({!\n]|\b(then|do|else|if|while|until))\s*\.\s/.test(
    script,
  )
    ? `exec "$BASH" --norc -e -o pipefail -c ${word(script)}`
    : `set -e -o pipefail; eval ${word(execIfAlone(script))}`;
  return `(unset __script __count; cd ${word(dir)} || exit; ${variables.join("")}${body}) >${word(log)} 2>&1 </dev/null`;
}

class Worker {
  readonly #process: ChildProcess;
  #reply: ((status: number | Error) => void) | undefined;
  alive = true;

  constructor() {
    const env = Object.fromEntries(
      inheritedVariables.flatMap((name) => (name in process.env ? [[name, process.env[name]]] : [])),
    );
    this.#process = spawn("bash", ["--norc", "--noprofile", "-c", workerProgram], {
      env,
      detached: true,
      stdio: ["pipe", "pipe", "ignore", "pipe"],
    });
    this.#process.stdin?.on("error", () => {});
    this.#process.stdout?.on("data", (line) => this.#settle(Number(line)));
    this.#process.on("error", (error) => this.#die(error));
    this.#process.on("exit", (code, signal) => this.#die(signal ? 128 + constants.signals[signal] : code || 1));
  }

  #settle(status: number | Error): void {
    const reply = this.#reply;
    this.#reply = undefined;
    reply?.(status);
  }

  #die(status: number | Error): void {
    this.kill("SIGKILL");
    this.#settle(status);
  }

  run(command: ShellCommand, reply: (status: number | Error) => void): void {
    this.#reply = reply;
    const request = requestFor(command);
    this.#process.stdin?.write(`${String(request.length).padStart(9, "0")}${request}`, "latin1");
  }

  kill(signal: "SIGTERM" | "SIGKILL"): void {
    if (!this.alive) return;
    if (signal === "SIGKILL") this.alive = false;
    try {
      if (this.#process.pid) process.kill(-this.#process.pid, signal);
    } catch {
      // The group is gone already.
    }
  }

  /** Ends the running script and all that it started. */
  stop(done: () => void): void {
    if (!this.#reply) return void done();
    const timer = setTimeout(() => this.kill("SIGKILL"), courtesy);
    this.#reply = () => {
      clearTimeout(timer);
      this.kill("SIGKILL");
      done();
    };
    this.kill("SIGTERM");
  }
}

export const localShellLayer: Layer.Layer<LocalShell> = Layer.scoped(
  LocalShell,
  Effect.gen(function* () {
    const idle: Worker[] = [];
    yield* Effect.addFinalizer(() => Effect.sync(() => idle.forEach((worker) => void worker.kill("SIGKILL"))));
    const run = (command: ShellCommand) =>
      Effect.async<number, Failed>((resume) => {
        let worker = idle.pop();
        if (!worker?.alive) worker = new Worker();
        const taken = worker;
        taken.run(command, (status) => {
          if (taken.alive) idle.push(taken);
          const failure = (error: Error) =>
            new Failed({ reason: `cannot start bash (${error.message}). Install it, or put it on PATH` });
          resume(typeof status === "number" ? Effect.succeed(status) : Effect.fail(failure(status)));
        });
        return Effect.async<void>((stopped) => taken.stop(() => stopped(Effect.void)));
      });
    return { run };
  }),
);
