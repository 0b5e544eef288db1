// The commands that work on a pipeline, with their arguments and flags.
import { Command, Option } from "commander";
import { hostsInHome, settingsInHome } from "../../resources/settings-path.ts";
import type { Query } from "../../tasks/family.ts";
import { families } from "../../tasks/kinds.ts";
import type { Invocation } from "../boot/invocation.ts";

/** A command that works on a pipeline. Its code is loaded only when it is called. */
interface PipelineCommand {
  readonly name: string;
  readonly description: string;
  readonly argument?: {
    readonly usage: string;
    readonly description: string;
    readonly idsOf?: string;
    readonly takesFiles?: boolean;
  };
  /** The command takes the gates' flags, such as `--submit`. */
  readonly gated?: boolean;
  options(): readonly Option[];
  load(): Promise<(invocation: Invocation) => Promise<number>>;
}

const json = () => new Option("--json", "print one JSON object on standard output");
const append = (word: string, earlier: readonly string[] = []) => [...earlier, word];

const targets = (usage: string) => ({
  usage,
  description: "a target's name, NAME:ID for some of its instances, or an output file",
  takesFiles: true,
});

const commandOf = (query: Query): PipelineCommand => ({
  ...query,
  options: () => [json()],
  load: async () => (await import("./query.ts")).queryCommand(query),
});

export const pipelineCommands: readonly PipelineCommand[] = [
  {
    name: "make",
    description: "bring targets up to date (default: the first target)",
    argument: targets("[target...]"),
    gated: true,
    options: () => [
      new Option(
        "-j, --jobs <n>",
        "how many scripts run at once, here and on each host (default: this computer's cores)",
      ),
      new Option("-n, --dry-run", "show what would be done, and change nothing"),
      new Option("--rerun <target>", "run this target again even if it is up to date; may be repeated").argParser(
        append,
      ),
      new Option("--wait <duration>", "return after this long, as in 8m; jobs and scripts on hosts go on"),
      new Option("--detach", "return as soon as the hosts can go on without this computer"),
      new Option("--fail-fast", "start nothing more once a target has failed"),
      new Option("--trace <file>", "write the timings as a Chrome trace, and print the critical path").conflicts(
        "dryRun",
      ),
      new Option("-v, --verbose", "show a line for every target, and every failure and withheld action in full"),
      json(),
    ],
    load: async () => (await import("./make.ts")).makeCommand,
  },
  {
    name: "accept",
    description: "count a target as up to date after a harmless edit, without running it",
    argument: targets("<target...>"),
    options: () => [json()],
    load: async () => (await import("./accept.ts")).acceptCommand,
  },
  {
    name: "list",
    description: "list the targets",
    options: () => [json()],
    load: async () => (await import("./list.ts")).listCommand,
  },
  {
    name: "graph",
    description: "draw the targets and their states",
    argument: targets("[target...]"),
    options: () => [
      new Option("--format <format>", "how to draw it").choices(["tree", "mermaid", "dot"]).default("tree"),
    ],
    load: async () => (await import("./graph.ts")).graphCommand,
  },
  {
    name: "page",
    description: "write one HTML file with the graph, the timeline, failures and images",
    argument: targets("[target...]"),
    options: () => [
      new Option("--out <file>", "where to write it (default: in the pipeline's state folder; the path is printed)"),
    ],
    load: async () => (await import("./page.ts")).pageCommand,
  },
  {
    name: "why",
    description: "say why a target would run, or would not",
    argument: targets("<target...>"),
    options: () => [json()],
    load: async () => (await import("./why.ts")).whyCommand,
  },
  ...families.flatMap(({ queries = [] }) => queries.map(commandOf)),
  {
    name: "log",
    description: "print a target's log",
    argument: targets("<target...>"),
    options: () => [new Option("--follow", "keep printing until the target ends")],
    load: async () => (await import("./log.ts")).logCommand,
  },
  {
    name: "status",
    description: "show each target's state; for Omega, whether the pull request may be merged",
    options: () => [
      new Option("--all", "for every subject worked on; for Omega, a line for each open pull request"),
      json(),
    ],
    load: async () => (await import("./status.ts")).statusCommand,
  },
  {
    name: "cancel",
    description: "stop jobs and scripts that are still running (default: all of them)",
    argument: targets("[target...]"),
    options: () => [new Option("--superseded", "stop only outdated work, such as that for an earlier commit"), json()],
    load: async () => (await import("./cancel.ts")).cancelCommand,
  },
  {
    name: "clean",
    description: "list the pipeline's files on each host; with --delete, delete the unused ones",
    argument: {
      usage: "[path...]",
      description: "with --delete, delete only these, even if nothing can make them again",
    },
    options: () => [
      new Option("--delete", "delete what is unused"),
      new Option("--keep-days <n>", "keep whatever changed or was used in the last n days").default("3", "3"),
      new Option("--store-size <size>", "trim this computer's stored outputs to this size").default("10G", "10G"),
      json(),
    ],
    load: async () => (await import("./clean.ts")).cleanCommand,
  },
  {
    name: "doctor",
    description: "check the settings, this computer and every host, and say how to fix problems",
    options: () => [new Option("--write-settings", "write a settings file to fill in, if there is none"), json()],
    load: async () => (await import("./doctor.ts")).doctorCommand,
  },
];

/** The parser for a command's own flags. The pipeline adds its parameters and gates. */
export function parserFor({ name, description, argument, options }: PipelineCommand): Command {
  const command = new Command(`omega-pipeline ${name}`).description(description).exitOverride();
  if (argument) command.argument(argument.usage, argument.description);
  for (const option of options()) command.addOption(option);
  return command
    .option("-f, --pipeline <file>", "the pipeline file (default: ./pipeline.yaml, or else the Omega pipeline)")
    .option("-C, --directory <dir>", "change to this directory first")
    .option(
      "--store <url>",
      "where shared results and baselines are kept: file://, oci:// or actions://; may be repeated",
      append,
    )
    .option("--config <file>", `the settings file (default: ~/${hostsInHome} and ~/${settingsInHome})`)
    .showHelpAfterError(`\`omega-pipeline ${name} --help\` lists the flags and this pipeline's parameters.`);
}
