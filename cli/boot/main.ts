// Chooses the command to run, and turns an error into a message and an exit status.
import { commandFirst, placeOf } from "./place.ts";
import { Repetition } from "./repetition.ts";

/** Each step loads only the code that it needs, since loading is most of a quick command's time. */
async function dispatch(args: readonly string[]): Promise<void> {
  let repetition = args[0] === "make" ? new Repetition(placeOf(args), args) : undefined;
  if (repetition?.replay()) return;
  const { parserFor, pipelineCommands } = await import("../commands/table.ts");
  const chosen = pipelineCommands.find(({ name }) => name === args[0]);
  if (!chosen) return (await import("./program.ts")).runProgram(args, main);
  repetition ??= new Repetition(placeOf(args), args);
  const [{ invoke }, command] = await Promise.all([import("./invocation.ts"), chosen.load()]);
  process.exitCode = await command(await invoke(parserFor(chosen), args.slice(1), chosen.gated ?? false, repetition));
}

/** Runs a command line, and sets the exit status. */
export async function main(words: readonly string[]): Promise<void> {
  const args = commandFirst(words);
  await dispatch(args).catch((error) => {
    const isUsage = String(error.code).startsWith("commander.");
    if (isUsage && error.exitCode === 0) return;
    const message = error.reason ?? error.message.replace(/^error: /, "");
    if (!isUsage) process.stderr.write(`error: ${message}\n`);
    if (args[0] === "make" && args.includes("--json")) {
      process.stdout.write(`${JSON.stringify({ targets: [], next: null, error: message })}\n`);
    }
    process.exitCode = isUsage || error._tag === "Mistake" ? 2 : error._tag === "Waiting" ? 4 : 1;
  });
}
