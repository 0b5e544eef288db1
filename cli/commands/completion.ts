// The hidden `complete` command: offers words for an unfinished command line.
import { homedir } from "node:os";
import type { Command, Option } from "commander";
import { split } from "shlex";
import { settleParams, splitSelector } from "../../graph/index.ts";
import { addPipelineFlags } from "../boot/invocation.ts";
import { commandFirst, placeOf } from "../boot/place.ts";
import { parserFor, pipelineCommands } from "./table.ts";

type Offer = readonly [word: string, description?: string | undefined];
type Loaded = Awaited<ReturnType<typeof addPipelineFlags>> & { readonly idsOf?: string | undefined };

/** The words of an unfinished line. The last is the one being typed, which may be empty or in an open quote. */
function wordsOf(line: string): string[] {
  for (const closing of ["''", "'", '"']) {
    try {
      return split(line + closing);
    } catch {
      // The open quote is of another kind, so try the next closing.
    }
  }
  return [""];
}

/** A target's instances. Until a run has told them, the machines under `hosts` are the best guess. */
async function instancesOf({ pipeline, given }: Loaded, name: string): Promise<readonly string[]> {
  const { targetsOf } = await import("./list.ts");
  const listed = await targetsOf({ pipeline, params: settleParams(pipeline, given) });
  const { instances, isOpen } = listed.find(({ target }) => target === name) ?? {};
  if (!isOpen || instances?.length) return instances ?? [];
  return Object.values(pipeline.hosts ?? {}).flatMap(({ machines = [] }) => machines.map((id) => `${name}:${id}`));
}

const filesOf = async ({ pipeline, given }: Loaded): Promise<readonly string[]> =>
  (await import("../boot/planning.ts")).outputsOf({ pipeline, params: settleParams(pipeline, given) });

/** What a command's declarations allow after these words. */
async function offersOf(
  command: Command,
  before: readonly string[],
  typed: string,
  loaded?: Loaded,
): Promise<readonly Offer[]> {
  const subcommand = command.commands.find((each) => each.name() === before[0]);
  if (subcommand) return offersOf(subcommand, before.slice(1), typed);

  const targets = async (start: string, earlier: readonly string[], orFiles = false): Promise<readonly Offer[]> => {
    if (!loaded) return [];
    const [name, id] = splitSelector(start);
    const names = Object.entries(loaded.pipeline.targets).map(([key, each]): Offer => [key, each.description]);
    if (id === undefined && (!orFiles || names.some(([key]) => key.startsWith(start)))) return names;
    // Parsing fills in the parameters, on which instances may depend.
    command.configureOutput({ writeErr: () => {} }).parseOptions([...earlier]);
    return (await (id === undefined ? filesOf(loaded) : instancesOf(loaded, name))).map((word) => [word]);
  };
  const values = async (option: Option, start: string, earlier: readonly string[]): Promise<readonly Offer[]> => {
    if (option.flags.endsWith("<target>")) return targets(start, earlier);
    return (option.argChoices ?? loaded?.pipeline.params?.[option.name()]?.choices ?? []).map((choice) => [choice]);
  };
  const takingValue = (flag = "") =>
    command.options.find(({ required, short, long }) => required && (flag === short || flag === long));

  const open = takingValue(before.at(-1));
  if (open) return values(open, typed, before.slice(0, -1));
  const [, flag, start = ""] = /^(--[^=]+)=(.*)$/.exec(typed) ?? [];
  const joined = takingValue(flag);
  if (joined) return (await values(joined, start, before)).map(([word, about]) => [`${flag}=${word}`, about]);
  const help = command.createHelp();
  if (typed.startsWith("-")) return help.visibleOptions(command).map((each) => [each.long ?? "", each.description]);
  const [argument] = command.registeredArguments;
  const idsOf = loaded?.idsOf;
  if (idsOf) return (await targets(`${idsOf}:`, before)).map(([label]) => [label.replace(`${idsOf}:`, "")]);
  if (argument) return argument.argChoices?.map((choice) => [choice]) ?? targets(typed, before, true);
  return before.length > 0 ? [] : help.visibleCommands(command).map((each) => [each.name(), each.description()]);
}

async function offers(program: Command, before: readonly string[], typed: string): Promise<readonly Offer[]> {
  const args = commandFirst(before.map((word) => word.replace(/^~(?=\/|$)/, homedir)));
  const chosen = pipelineCommands.find(({ name }) => name === args[0]);
  if (!chosen) {
    // Pairs such as `-f FILE` may still be waiting for their command.
    const onlyPlace = args[0]?.startsWith("-") && args.length % 2 === 0;
    return offersOf(program, onlyPlace ? [] : args, typed);
  }
  const command = parserFor(chosen);
  const loaded = await addPipelineFlags(command, placeOf(args), chosen.gated ?? false).catch(() => undefined);
  return offersOf(command, args.slice(1), typed, loaded && { ...loaded, idsOf: chosen.argument?.idsOf });
}

/**
 * Prints what may complete a command line, one word a line, with its description after a tab. It never complains.
 * If the shell replaces only a `tail` of the last word, what comes before that is left out.
 */
export async function complete(program: Command, line: string, tail?: string): Promise<void> {
  const [, ...before] = wordsOf(line);
  const typed = before.pop() ?? "";
  const kept = tail === undefined ? 0 : Math.max(0, typed.length - wordsOf(`.${tail}`).join(" ").length + 1);
  const lines = (await offers(program, before, typed).catch(() => []))
    .filter(([word]) => word.startsWith(typed) && !/\p{Cc}/u.test(word))
    .map(([word, about]) => `${word.slice(kept)}${about ? `\t${about.replace(/\s+/g, " ").trim()}` : ""}\n`);
  process.stdout.write(lines.join(""));
}
