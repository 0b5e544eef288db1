// Declares the `baseline` command and its flags.
import { Command, InvalidArgumentError, Option } from "commander";
import { wholeNumber } from "../text/whole-number.ts";
import type { Caller } from "./messages.ts";
import type * as Baselines from "./perform.ts";

function version(text: string): string {
  if (text === "") throw new InvalidArgumentError("Give a version that `baseline log` lists.");
  return text;
}

export const baselineCommand: Command = new Command("baseline")
  .description("fetch, bless and roll back the baselines kept in stores")
  .helpCommand(false)
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2));

interface Flags {
  readonly name: string;
  readonly dir: string;
  readonly stores: readonly string[];
  readonly keep: number;
}

const verb = (
  usage: string,
  description: string,
  act: (baselines: typeof Baselines, caller: Caller, flags: Flags) => Baselines.Act,
): Command =>
  baselineCommand
    .command(usage)
    .description(description)
    .requiredOption(
      "--store <URL>",
      "file://, oci:// or actions://; several are read in order, and all written",
      (url, earlier: string[] = []) => [...earlier, url],
    )
    .option("--json", "print JSON")
    .action(async function () {
      const baselines = await import("./perform.ts");
      const [name = "", dir = ""] = this.args;
      const { store: stores, ...flags } = this.opts<{ store: string[]; keep: number; json?: boolean }>();
      process.exitCode = await baselines.perform(flags, (caller) =>
        act(baselines, caller, { ...flags, name, dir, stores }),
      );
    });

const gated = (command: Command): Command =>
  command
    .option("--bless", "change the stores; without this flag, the change is only printed")
    .option("--branch <NAME>", "the default branch (default: master or main)")
    .option("--source <DIR>", "the git checkout that is tested (default: the current directory)");

const imageFlag = ["--image <DIGEST>", "the image that the test runs in"] as const;

verb("fetch <NAME> <DIR>", "download the baseline in use into DIR", ({ fetchBaseline }, ...rest) =>
  fetchBaseline(...rest),
)
  .option(...imageFlag)
  .addOption(
    new Option("--if-missing <ACTION>", "what to do if no store has the baseline")
      .choices(["fail", "warn"])
      .default("fail"),
  );
gated(verb("bless <NAME> <DIR>", "save DIR as the baseline in use", ({ bless }, ...rest) => bless(...rest))).option(
  ...imageFlag,
);
verb("log <NAME>", "list the versions, newest first", ({ log }, _, flags) => log(flags));
gated(verb("rollback <NAME>", "put an earlier version in use", ({ rollback }, ...rest) => rollback(...rest))).option(
  "--to <VERSION>",
  "the version (default: the one before that in use)",
  version,
);
gated(
  verb("prune <NAME>", "remove old versions, never the one in use", ({ prune }, ...rest) => prune(...rest)),
).requiredOption("--keep <N>", "how many of the newest stay", wholeNumber);
