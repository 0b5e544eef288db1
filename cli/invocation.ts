import { existsSync, realpathSync } from "node:fs";
import { availableParallelism, homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { type Command, Option } from "commander";
import { Mistake, messageOf } from "../graph/errors.ts";
import { asText } from "../graph/json.ts";
import { loadPipeline } from "../graph/language/load.ts";
import { type Pipeline, stateDirName } from "../graph/language/pipeline.ts";
import { memo } from "../graph/memo.ts";
import { type Settled, settleParams } from "../graph/params.ts";
import type { Request } from "../graph/run.ts";
import { withoutCredentials } from "../resources/git.ts";
import { taskKinds } from "../tasks/kinds.ts";
import { omegaPipeline, programStamp } from "./package.ts";

/** The long flags of the commands that take parameters. */
const flags =
  "help pipeline directory config jobs dry-run rerun json wait detach follow format store all superseded delete keep-days store-size write-settings".split(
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
  /** The command's own flags. */
  // biome-ignore lint/suspicious/noExplicitAny: commander's options are untyped
  readonly options: Readonly<Record<string, any>>;
}

/** The value of an option that must be known before the pipeline's own flags are. */
function early(args: readonly string[], short: string, long: string): string | undefined {
  const joined = new RegExp(`^(?:${short}(\\S+)|${long}=(.*))$`);
  let found: string | undefined;
  for (const [index, arg] of args.entries()) {
    const match = joined.exec(arg);
    if (arg === short || arg === long) found = args[index + 1];
    else if (match) found = match[1] ?? match[2];
  }
  return found;
}

function findPipeline(named: string | undefined): { file: string; state: string } {
  const file = named ?? (existsSync("pipeline.yaml") ? "pipeline.yaml" : omegaPipeline);
  // The Omega pipeline lies in the package, which is no place for a user's records.
  const isOmega = existsSync(file) && realpathSync(file) === realpathSync(omegaPipeline);
  const userState = join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "omega-pipeline");
  return { file, state: isOmega ? userState : join(dirname(resolve(file)), stateDirName) };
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
  option.negate = false;
  option.attributeName = () => `pipeline ${option.name()}`;
  command.addOption(option.helpGroup(group)).on(`option:${option.name()}`, take);
}

function declareParams(command: Command, pipeline: Pipeline, given: Map<string, string[]>): void {
  const params = pipeline.params ?? {};
  for (const [name, { type = "string", description = "", default: value, remember, subject, env }] of Object.entries(
    params,
  )) {
    const notes = [
      value !== undefined && `default: ${asText(value)}`,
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
    addFlag(command, new Option(`--no-${name}`).hideHelp(), group, () => take("false"));
  }
}

function declareGates(command: Command, pipeline: Pipeline, gates: Set<string>): void {
  for (const gate of pipeline.gates) {
    const option = new Option(`--${gate}`, `allow the pipeline to ${gate}`);
    addFlag(command, option, "Gates, which only this command line can open:", () => gates.add(gate));
  }
}

/** Loads the pipeline that the arguments name, and only then parses them, since it declares flags of its own. */
export async function invoke(command: Command, args: readonly string[], gated: boolean): Promise<Invocation> {
  const directory = early(args, "-C", "--directory");
  const named = early(args, "-f", "--pipeline");
  try {
    if (directory !== undefined) process.chdir(directory);
  } catch (error) {
    throw new Mistake({ message: `Cannot enter ${directory}, which -C names: ${messageOf(error)}` });
  }
  const pipeline = await loadPipeline({ ...findPipeline(named), kinds: taskKinds, flags, program: programStamp() });
  const given = new Map<string, string[]>();
  const gates = new Set<string>();
  declareParams(command, pipeline, given);
  if (gated) declareGates(command, pipeline, gates);
  const isSwitch = (name = "") => pipeline.params?.[name]?.type === "boolean";
  const rest = args.filter((arg) => {
    const [, name = "", word = ""] = /^--([\w-]+)=(.*)$/.exec(arg) ?? [];
    return !isSwitch(name) || !memo(given, name, () => []).push(word);
  });
  command.parse(rest, { from: "user" });
  const options = command.opts();
  const place = Object.entries({ "-C": directory, "-f": named, "--config": options.config }).flatMap((flag) =>
    flag[1] ? flag : [],
  );
  place.push(...(options.store ?? []).flatMap((url: string) => ["--store", withoutCredentials(url)]));
  const params = settleParams(pipeline, given);
  return { pipeline, params, given, gates, targets: command.args, config: options.config, place, options };
}

/** A request that decides about these targets and changes nothing. */
export const lookingAt = (
  { params, options }: Invocation,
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
  emit,
});
