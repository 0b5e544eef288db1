// Declares the `warnings` command.
import { Command } from "commander";
import type { Request } from "./listing.ts";

export const warningsCommand: Command = new Command("warnings")
  .description("list the compiler warnings in a build log")
  .argument("<LOG>", "the output of a build")
  .option("--tree <DIR>", "the source tree that was built (default: as in omega_source.txt beside LOG)")
  .option("--against <LOG>", "list only the warnings that are new since this log")
  .option("--against-tree <DIR>", "that log's tree (default: as in omega_source.txt beside it, or the same tree)")
  .option("--json", "print JSON")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .action(async (log: string, request: Request) => {
    const { pipeline } = await import("node:stream/promises");
    const { listing } = await import("./listing.ts");
    const { BadRequest } = await import("./local-log.ts");
    try {
      await pipeline(listing(log, request, console.error), process.stdout, { end: false });
    } catch (error) {
      if (error instanceof BadRequest) warningsCommand.error(`error: ${error.message}`);
      // A reader such as `head` has seen enough.
      if ((error as NodeJS.ErrnoException).code !== "EPIPE") throw error;
    }
  });
