#!/usr/bin/env node
import { Command } from "commander";
import { warningsCommand } from "./warnings.ts";

const program = new Command("omega-pipeline").enablePositionalOptions();
program
  .command("sandbox <dir> [args...]")
  .description("run the command, or a shell, in a small offline world: sandbox DIR -- ARGS")
  .action(async (dir, args) => (await import("./sandbox.ts")).sandbox(dir, args));
program.addCommand(warningsCommand);
await program.parseAsync();
