// Declares the top-level help and the commands that need no pipeline.
import { Argument, Command } from "commander";
import { version } from "../../package.json";
import { families, taskKinds } from "../../tasks/kinds.ts";
import { pipelineCommands } from "../commands/table.ts";

/** Runs the commands that need no pipeline, and `--help`. `run` runs another command line in this process. */
export async function runProgram(
  args: readonly string[],
  run: (args: readonly string[]) => Promise<void>,
): Promise<void> {
  const program = new Command("omega-pipeline")
    .description("make for work that takes hours on supercomputers")
    .version(version)
    .helpCommand(false)
    .enablePositionalOptions()
    .exitOverride();
  const wantsHelp = args[0] === "--help" || args[0] === "-h";
  const pipelineHelp = wantsHelp ? await (await import("./invocation.ts")).pipelineHelp(args) : "";
  program.addHelpText("after", `${pipelineHelp}\n\`omega-pipeline COMMAND --help\` lists a command's own flags.`);
  for (const { name, argument, description } of pipelineCommands)
    program.command(`${name} ${argument?.usage ?? ""}`).description(description);
  for (const load of families.flatMap(({ commands = [] }) => commands)) program.addCommand(await load());
  program
    .command("sandbox")
    .argument("<dir>", "where the sandbox lies; it is created on first use")
    .argument("[args...]", "after --, a command to run there, as in -- make --pr 2 (default: open a shell)")
    .description("try the Omega pipeline offline, on stand-in machines")
    .action(async (dir, args) => (await import("../commands/sandbox.ts")).sandbox(dir, args, run));
  program
    .command("schema")
    .description("print a JSON Schema of pipeline.yaml, for editors")
    .action(async () => (await import("../commands/schema.ts")).printSchema());
  program
    .command("completion")
    .description("print the script that makes a shell complete commands, flags and targets")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .action(async (shell) => (await import("../commands/completion-scripts.ts")).printScript(shell));
  const topics = [...program.commands.map((each) => each.name()), ...Object.keys(taskKinds).sort()];
  program
    .command("help")
    .description("describe a command, or the arguments and value of a task kind")
    .addArgument(new Argument("[topic]", "a command, or a task kind that `uses:` can name").choices(topics))
    .action(async (topic?: string) => {
      if (!topic || !(topic in taskKinds)) return run(topic ? [topic, "--help"] : ["--help"]);
      process.stdout.write(await (await import("../commands/help.ts")).kindHelp(topic, process.stdout.columns));
    });
  program
    .command("complete <line> [tail]", { hidden: true })
    .action(async (line, tail) => (await import("../commands/completion.ts")).complete(program, line, tail));
  program
    .command("deputy <brief> [gates...]", { hidden: true })
    .action(async (brief, gates) => (await import("../detach/deputy.ts")).deputy(brief, gates));
  // Set last, since the commands above would inherit it.
  program.showHelpAfterError(
    "`omega-pipeline make TARGET` builds a target, and `omega-pipeline --help` lists the commands.",
  );
  await program.parseAsync(args, { from: "user" });
}
