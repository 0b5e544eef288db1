import { Argument, Command, CommanderError } from "commander";
import { version } from "../package.json";
import { baselineCommand } from "./baseline.ts";
import { commandFirst, parserFor, pipelineCommands } from "./commands.ts";
import { digestCommand } from "./digest.ts";
import { placeOf } from "./place.ts";
import { Repetition } from "./repetition.ts";
import { warningsCommand } from "./warnings.ts";

async function dispatch(args: readonly string[]): Promise<void> {
  const chosen = pipelineCommands.find(({ name }) => name === args[0]);
  if (chosen) {
    const repetition = chosen.name === "make" ? new Repetition(placeOf(args), args) : undefined;
    if (repetition?.replay()) return;
    const [{ invoke }, command] = await Promise.all([import("./invocation.ts"), chosen.load()]);
    process.exitCode = await command({
      ...(await invoke(parserFor(chosen), args.slice(1), chosen.gated ?? false)),
      repetition,
    });
    return;
  }
  const program = new Command("omega-pipeline")
    .description("make for work that takes hours on supercomputers")
    .version(version)
    .helpCommand(false)
    .enablePositionalOptions()
    .exitOverride();
  const wantsHelp = args[0] === "--help" || args[0] === "-h";
  const pipelineHelp = wantsHelp ? await (await import("./invocation.ts")).pipelineHelp(args) : "";
  program.addHelpText("after", `${pipelineHelp}\n\`omega-pipeline COMMAND --help\` lists a command's own flags.`);
  for (const { name, targets, description } of pipelineCommands)
    program.command(`${name} ${targets ?? ""}`).description(description);
  program.addCommand(warningsCommand);
  program.addCommand(digestCommand);
  program.addCommand(baselineCommand);
  program
    .command("sandbox <dir> [args...]")
    .description("run the command, or a shell, in a small offline world: sandbox DIR -- ARGS")
    .action(async (dir, args) => (await import("./sandbox.ts")).sandbox(dir, args, main));
  program
    .command("schema")
    .description("print a JSON Schema of pipeline.yaml, for editors")
    .action(async () => (await import("./schema.ts")).printSchema());
  program
    .command("completion")
    .description("print the script that makes a shell complete commands, flags and targets")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .action(async (shell) => (await import("./completion-scripts.ts")).printScript(shell));
  program
    .command("complete <line> [tail]", { hidden: true })
    .action(async (line, tail) => (await import("./completion.ts")).complete(program, line, tail));
  program
    .command("deputy <brief> [gates...]", { hidden: true })
    .action(async (brief, gates) => (await import("./deputy.ts")).deputy(brief, gates));
  await program.parseAsync(args, { from: "user" });
}

/** Runs a command line, and sets the exit status. */
export async function main(words: readonly string[]): Promise<void> {
  const args = commandFirst(words);
  await dispatch(args).catch((error) => {
    const isUsage = error instanceof CommanderError;
    if (isUsage && error.exitCode === 0) return;
    const message = error.reason ?? error.message.replace(/^error: /, "");
    if (!isUsage) process.stderr.write(`error: ${message}\n`);
    if (args[0] === "make" && args.includes("--json")) {
      process.stdout.write(`${JSON.stringify({ targets: [], next: null, error: message })}\n`);
    }
    process.exitCode = isUsage || error._tag === "Mistake" ? 2 : error._tag === "Waiting" ? 4 : 1;
  });
}
