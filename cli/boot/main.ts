// Chooses the command to run, and turns an error into a message and an exit status.

import { homedir } from "node:os";
import { isDefect, LastBuild } from "../../graph/index.ts";
import { programStamp } from "./package.ts";
import { commandFirst, placeOf } from "./place.ts";

function startOf(args: readonly string[]) {
  const place = placeOf(args);
  const { NO_COLOR, TERM } = process.env;
  const call = [process.cwd(), homedir(), args, process.stderr.isTTY, NO_COLOR, TERM];
  return { place, lastBuild: new LastBuild(place.path, place.state, programStamp, call) };
}

/** Each step loads only the code that it needs, since loading is most of a quick command's time. */
async function dispatch(args: readonly string[]): Promise<void> {
  let start = args[0] === "make" ? startOf(args) : undefined;
  const printed = start?.lastBuild.replay();
  if (printed) {
    process.stderr.write(printed.stderr);
    process.stdout.write(printed.stdout);
    return;
  }
  const { parserFor, pipelineCommands } = await import("../commands/table.ts");
  const chosen = pipelineCommands.find(({ name }) => name === args[0]);
  if (!chosen) return (await import("./program.ts")).runProgram(args, main);
  start ??= startOf(args);
  const [{ invoke }, command] = await Promise.all([import("./invocation.ts"), chosen.load()]);
  process.exitCode = await command(await invoke(parserFor(chosen), args.slice(1), chosen, start));
}

/** Runs a command line, and sets the exit status. */
export async function main(words: readonly string[]): Promise<void> {
  const args = commandFirst(words);
  await dispatch(args).catch((error) => {
    const isUsage = String(error.code).startsWith("commander.");
    if (isUsage && error.exitCode === 0) return;
    const message = error.reason ?? error.message.replace(/^error: /, "");
    const report = isDefect(error) ? `This is a fault in omega-pipeline; please report it.\n${error.stack}\n` : "";
    if (!isUsage) process.stderr.write(`error: ${message}\n${report}`);
    if (args[0] === "make" && args.includes("--json")) {
      process.stdout.write(`${JSON.stringify({ targets: [], next: null, error: message })}\n`);
    }
    process.exitCode = isUsage || error._tag === "Mistake" ? 2 : error._tag === "Waiting" ? 4 : 1;
  });
}
