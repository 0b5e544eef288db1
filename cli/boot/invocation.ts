// Parses a command line together with the flags that its pipeline declares.
import { existsSync } from "node:fs";
import { availableParallelism, homedir } from "node:os";
import { join } from "node:path";
import { Command, Option } from "commander";
import {
  asText,
  isList,
  type LastBuild,
  loadPipeline,
  Mistake,
  memo,
  messageOf,
  type Pipeline,
  type Request,
  type Settled,
  settleAlone,
  settleParams,
  splitSelector,
} from "../../graph/index.ts";
import { withoutCredentials } from "../../resources/credentials.ts";
import { hostChoices } from "../../resources/hosts/choices.ts";
import { settingsInHome } from "../../resources/settings-path.ts";
import { taskKinds } from "../../tasks/kinds.ts";
import { packaged, packagedPipeline, programStamp } from "./package.ts";
import { type Place, placeOf } from "./place.ts";

/** The long flags of `make`, which no parameter may be named after. Other commands drop a parameter that clashes. */
const flags = "help pipeline directory config store jobs dry-run rerun json wait detach fail-fast trace verbose".split(
  " ",
);

/** A call of a command that works on a pipeline. */
export interface Invocation {
  readonly pipeline: Pipeline;
  readonly params: Settled;
  /** The words given for each parameter. */
  readonly given: ReadonlyMap<string, readonly string[]>;
  readonly gates: ReadonlySet<string>;
  readonly targets: readonly string[];
  readonly config: string | undefined;
  /** The flags that chose the directory, the pipeline and the settings, as another command would repeat them. */
  readonly place: readonly string[];
  /** What an earlier `make` saw, and where this one may leave what it sees. */
  readonly lastBuild: LastBuild;
  /** The values of the command's own flags. */
  // biome-ignore lint/suspicious/noExplicitAny: commander's options are untyped
  readonly options: Readonly<Record<string, any>>;
}

const placeholders = {
  string: "text",
  number: "number",
  path: "path",
  list: "item,...",
  map: "where=value",
  "path-map": "where=path",
};

/** Declares a flag whose name is taken literally, even if it starts with `no-`, and that stays out of `opts()`. */
function addFlag(command: Command, option: Option, group: string, take: (word: string | undefined) => void): void {
  if (command.options.some(({ long }) => long === option.long)) return;
  option.negate = false;
  option.attributeName = () => `pipeline ${option.name()}`;
  command.addOption(option.helpGroup(group)).on(`option:${option.name()}`, take);
}

function declareParams(command: Command, pipeline: Pipeline, given: Map<string, string[]>): void {
  const params = pipeline.params ?? {};
  for (const [name, param] of Object.entries(params)) {
    const { type = "string", description = "", default: value, choices, remember, subject, env } = param;
    const notes = [
      choices?.join(" or "),
      value !== undefined && `default: ${isList(value) ? value.map(asText).join(",") : asText(value)}`,
      env && `or ${env}`,
      (remember || subject) && "remembered",
    ].filter(Boolean);
    const help = `${description}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`.trim();
    const take = (word = "true") => memo(given, name, () => []).push(word);
    const group = "Parameters of this pipeline:";
    addFlag(
      command,
      new Option(type === "boolean" ? `--${name}` : `--${name} <${placeholders[type]}>`, help),
      group,
      take,
    );
    if (type !== "boolean" || Object.hasOwn(params, `no-${name}`)) continue;
    addFlag(command, new Option(`--no-${name}`, `the opposite of --${name}`).hideHelp(value !== true), group, () =>
      take("false"),
    );
  }
}

/** What the gates that every pipeline has are for. */
const gateUses: Readonly<Record<string, string>> = {
  push: "push branches",
  submit: "submit batch jobs",
  post: "post comments",
  bless: "bless new baselines",
  upload: "upload results to a store",
};

function declareGates(command: Command, pipeline: Pipeline, gates: Set<string>): void {
  for (const gate of pipeline.gates) {
    const option = new Option(
      `--${gate}`,
      `allow the pipeline to ${Object.hasOwn(gateUses, gate) ? gateUses[gate] : gate}`,
    );
    addFlag(command, option, "Gates (without its flag, an action is only printed):", () => gates.add(gate));
  }
}

/** Enters the directory and loads the pipeline. Parsing fills in `given` and `gates`. */
export async function addPipelineFlags(
  command: Command,
  { directory, file, state }: Place,
  gated: boolean,
): Promise<{ pipeline: Pipeline; given: Map<string, string[]>; gates: Set<string> }> {
  try {
    if (directory !== undefined) process.chdir(directory);
  } catch (error) {
    throw new Mistake({ message: `Cannot enter ${directory}, which -C names: ${messageOf(error)}` });
  }
  const pipeline = await loadPipeline({
    file,
    state,
    kinds: taskKinds,
    hosts: hostChoices,
    flags,
    packaged,
    program: programStamp(),
  });
  const given = new Map<string, string[]>();
  const gates = new Set<string>();
  declareParams(command, pipeline, given);
  if (gated) declareGates(command, pipeline, gates);
  return { pipeline, given, gates };
}

/** The sections of `--help` on the pipeline's parameters and gates, or why there are none. */
export async function pipelineHelp(args: readonly string[]): Promise<string> {
  const command = new Command().helpOption(false);
  try {
    await addPipelineFlags(command, placeOf(args), true);
    return command.helpInformation().replace(/^Usage:.*\n/, "");
  } catch (error) {
    return `\nThe pipeline's parameters cannot be listed:\n${messageOf(error)}\n`;
  }
}

/** The targets that these words name, or whose files they name. */
async function withFilesResolved(pipeline: Pipeline, params: Settled, words: readonly string[]) {
  if (words.every((word) => Object.hasOwn(pipeline.targets, splitSelector(word)[0]))) return words;
  return (await import("./planning.ts")).goalsFor({ pipeline, params }, words);
}

/** Loads the pipeline that the arguments name, and only then parses them, since it declares flags of its own. */
export async function invoke(
  command: Command,
  args: readonly string[],
  { gated = false, argument }: { readonly gated?: boolean; readonly argument?: { readonly takesFiles?: boolean } },
  start: { readonly place: Place; readonly lastBuild: LastBuild },
): Promise<Invocation> {
  const { directory, named } = start.place;
  const { pipeline, given, gates } = await addPipelineFlags(command, start.place, gated);
  const isSwitch = (name = "") => pipeline.params?.[name]?.type === "boolean";
  const rest = args.filter((arg) => {
    const [, name = "", word = ""] = /^--([\w-]+)=(.*)$/.exec(arg) ?? [];
    return !isSwitch(name) || !memo(given, name, () => []).push(word);
  });
  command.parse(rest, { from: "user" });
  const options = command.opts();
  if (options.pipeline !== named || options.directory !== directory) {
    throw new Mistake({ message: "It is not clear what -f or -C names. Give each as two words, as in -f FILE." });
  }
  // Somebody without the default pipeline's settings has more likely come to the wrong directory.
  const isDefault = named === undefined && start.place.file === packagedPipeline;
  if (isDefault && !options.config && !existsSync(join(homedir(), settingsInHome))) {
    process.stderr.write(`There is no pipeline.yaml in ${process.cwd()}, so this is the packaged Omega pipeline.\n`);
  }
  const place = Object.entries({ "-C": directory, "-f": named, "--config": options.config }).flatMap((flag) =>
    flag[1] ? flag : [],
  );
  place.push(...(options.store ?? []).flatMap((url: string) => ["--store", withoutCredentials(url)]));
  const alone = command.args.filter((word) => pipeline.targets[splitSelector(word)[0]]?.subject === false);
  const other = command.args.find((word) => !alone.includes(word));
  if (alone[0] && other)
    throw new Mistake({
      message: `${alone[0]} has subject: false and ${other} does not, so one command cannot take both. Give each a command of its own.`,
    });
  const params = alone[0] ? settleAlone(pipeline, given, alone[0]) : settleParams(pipeline, given);
  return {
    pipeline,
    params,
    given,
    gates,
    targets: argument?.takesFiles ? await withFilesResolved(pipeline, params, command.args) : command.args,
    config: options.config,
    place,
    options,
    lastBuild: start.lastBuild,
  };
}

/** A request that decides about these targets and changes nothing. */
export const lookingAt = (
  { params, options, lastBuild }: Invocation,
  goals: readonly string[],
  emit: Request["emit"],
): Request => ({
  goals,
  params: params.values,
  subject: params.subject,
  gates: new Set(),
  rerun: [],
  stores: options.store ?? [],
  jobs: availableParallelism(),
  dryRun: true,
  env: { ...process.env },
  globs: new Map(),
  lastBuild,
  emit,
});
