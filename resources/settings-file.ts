// Parses and checks settings files: Polaris's, and those that only have hosts.

import { posix } from "node:path";
import { suggest } from "../graph/index.ts";
import { hostChoices, type SchedulerName, type TransportName } from "./hosts/choices.ts";
import { type IniEntry, IniError, type IniSection, parseIni } from "./ini.ts";
import { settingsInHome } from "./settings-path.ts";

export interface SettingsOrigin {
  /** The settings file, as messages name it. */
  readonly file: string;
  readonly env: Readonly<Record<string, string | undefined>>;
}

export interface MachineEntry {
  readonly ssh: string;
  /** The Polaris checkout, still to be expanded on that machine. */
  readonly polaris: string;
  readonly line: number;
}

/** A `[host NAME]` section, which overrides the pipeline's entry of that name. */
export interface HostEntry {
  /** Where it was written. */
  readonly file?: string | undefined;
  readonly transport?: TransportName | undefined;
  readonly scheduler?: SchedulerName | undefined;
  readonly ssh?: string | undefined;
  /** Still to be expanded on that host. */
  readonly root?: string | undefined;
  readonly account?: string | undefined;
  readonly setup?: string | undefined;
  /** How many builds of Omega its login nodes run at once. */
  readonly builds?: number | undefined;
  /** With the local transport: the directory that stands for the machine's home. */
  readonly home?: string | undefined;
}

/** Polaris's settings file. Paths are absolute. */
export interface SettingsFile {
  readonly file: string;
  readonly workBase: string;
  readonly omegaRepo: string;
  readonly fork: string | null;
  readonly polarisFork: string | null;
  readonly omegaDevEnv: string | null;
  /** Where E3SM-Unified is, if not where the pipeline says. */
  readonly e3smUnified: string | null;
  readonly polarisMain: string | null;
  readonly baselineSearchRoots: readonly string[];
  readonly machines: Readonly<Record<string, MachineEntry>>;
  readonly hosts: Readonly<Record<string, HostEntry>>;
}

const mainSections = ["polaris_pr_test", "omega_pr_test"];
const mainKeys = [
  "work_base",
  "omega_repo",
  "fork",
  "polaris_fork",
  "omega_dev_env",
  "e3sm_unified",
  "polaris_main",
  "baseline_search_roots",
];

/** Expands `~`, `$NAME` and `${NAME}`, and takes a relative path from the home directory. Throws on an unset name. */
export function expandPath(path: string, env: SettingsOrigin["env"]): string {
  const expanded = path.replace(/^~(?=\/|$)/, "${HOME}").replace(/\$(?:(\w+)|\{(\w+)\})/g, (_, bare, braced) => {
    const value = env[bare ?? braced];
    if (!value) throw new Error(`${path} uses $${bare ?? braced}, which is not set there. Spell the path out.`);
    return value;
  });
  if (expanded.startsWith("~")) throw new Error(`${path} names another user's home. Spell the path out.`);
  return posix.resolve(env.HOME ?? "/", expanded);
}

function entriesOf(section: IniSection, keys: readonly string[]): Map<string, IniEntry> {
  for (const { key, line } of section.entries) {
    if (!keys.includes(key)) throw new IniError(line, `${key} is not a setting. ${suggest(key, keys)}`);
  }
  return new Map(section.entries.filter((entry) => entry.value !== "").map((entry) => [entry.key, entry]));
}

function pathOf({ value, line }: IniEntry, origin: SettingsOrigin): string {
  if (value.includes("\n")) throw new IniError(line, "the indented line below continues this path. Unindent it.");
  try {
    return expandPath(value, origin.env);
  } catch (error) {
    throw new IniError(line, (error as Error).message);
  }
}

function choiceOf<Choice extends string>(entry: IniEntry | undefined, choices: readonly Choice[]): Choice | undefined {
  const choice = choices.find((each) => each === entry?.value.toLowerCase());
  if (entry && !choice) {
    throw new IniError(entry.line, `${entry.value} is not a ${entry.key}. ${suggest(entry.value, choices)}`);
  }
  return choice;
}

function hostOf(section: IniSection, origin: SettingsOrigin): HostEntry {
  const entries = entriesOf(section, ["transport", "scheduler", "home", "ssh", "root", "account", "setup", "builds"]);
  const word = (key: string) => {
    const entry = entries.get(key);
    if (entry?.value.includes("\n"))
      throw new IniError(entry.line, `the indented line below continues ${key}. Unindent it.`);
    return entry?.value;
  };
  const [home, builds] = [entries.get("home"), entries.get("builds")];
  if (builds && !/^[1-9]\d?$/.test(builds.value))
    throw new IniError(builds.line, `builds cannot be ${builds.value}. Give a whole number from 1 to 99.`);
  return {
    file: origin.file,
    transport: choiceOf(entries.get("transport"), hostChoices.transports),
    scheduler: choiceOf(entries.get("scheduler"), hostChoices.schedulers),
    ssh: word("ssh"),
    root: word("root"),
    account: word("account"),
    setup: entries.get("setup")?.value,
    builds: builds && Number(builds.value),
    home: home && pathOf(home, origin),
  };
}

const hostName = (section: IniSection): string | undefined => /^host\s+(\S+)$/i.exec(section.name)?.[1];

const hostsIn = (sections: readonly IniSection[], origin: SettingsOrigin): SettingsFile["hosts"] =>
  Object.fromEntries(
    sections.flatMap((section) => {
      const name = hostName(section);
      return name ? [[name, hostOf(section, origin)]] : [];
    }),
  );

function machineOf({ key, value, line }: IniEntry): MachineEntry {
  const [, ssh, polaris] = /^(\w[\w.@-]*):([/~].*)$/.exec(value) ?? [];
  if (!ssh || !polaris) {
    throw new IniError(line, `write ${key} as SSH_HOST:POLARIS_CHECKOUT, with a path that starts with / or ~.`);
  }
  return { ssh, polaris, line };
}

function interpret(sections: readonly IniSection[], origin: SettingsOrigin): SettingsFile {
  const named = (name: string) => sections.find((section) => section.name.toLowerCase() === name);
  for (const { name, line } of sections.filter((section) => !hostName(section))) {
    // Other tools may keep sections here, so only a near miss counts as a mistake.
    const hint = suggest(name, [...mainSections, "machines"]);
    if (![...mainSections, "machines"].includes(name.toLowerCase()) && hint.endsWith("?")) {
      throw new IniError(line, `[${name}] is not a section. ${hint}`);
    }
  }
  const main = mainSections.map(named).find((section) => section);
  if (!main) throw new IniError(1, "the [polaris_pr_test] section is missing. Add it, with work_base and omega_repo.");
  const unescaped = main.entries.map((entry) => ({ ...entry, value: entry.value.replaceAll("%%", "%") }));
  const entries = entriesOf({ ...main, entries: unescaped }, mainKeys);
  const path = (key: string): string | null => {
    const entry = entries.get(key);
    return entry ? pathOf(entry, origin) : null;
  };
  const required = (key: string): string => {
    const value = path(key);
    if (value === null) throw new IniError(main.line, `${key} is not set. Add "${key} = PATH" to this section.`);
    return value;
  };
  const roots = entries.get("baseline_search_roots");
  const machines = named("machines")?.entries.filter((entry) => entry.value !== "") ?? [];
  return {
    file: origin.file,
    workBase: required("work_base"),
    omegaRepo: required("omega_repo"),
    fork: entries.get("fork")?.value ?? null,
    polarisFork: entries.get("polaris_fork")?.value ?? null,
    omegaDevEnv: path("omega_dev_env"),
    e3smUnified: path("e3sm_unified"),
    polarisMain: path("polaris_main"),
    baselineSearchRoots: roots?.value.match(/[^\s,]+/g)?.map((value) => pathOf({ ...roots, value }, origin)) ?? [],
    machines: Object.fromEntries(machines.map((entry) => [entry.key, machineOf(entry)])),
    hosts: hostsIn(sections, origin),
  };
}

/** Throws an error that names the file and the line. */
function parseWith<A>(
  read: (sections: readonly IniSection[], origin: SettingsOrigin) => A,
  text: string,
  origin: SettingsOrigin,
): A {
  try {
    return read(parseIni(text.replace(/^\uFEFF/, "")), origin);
  } catch (error) {
    throw error instanceof IniError ? new Error(`${origin.file}:${error.line}: ${error.message}`) : error;
  }
}

export const parseSettings = (text: string, origin: SettingsOrigin): SettingsFile => parseWith(interpret, text, origin);

/** A misspelt heading must not pass, or work that was meant for a cluster would run on this computer. */
function onlyHostsIn(sections: readonly IniSection[], origin: SettingsOrigin): SettingsFile["hosts"] {
  const stray = sections.find((section) => !hostName(section));
  if (!stray) return hostsIn(sections, origin);
  throw new IniError(stray.line, `[${stray.name}] is not a section. Write [host NAME], with the name under hosts.`);
}

/**
 * Only the `[host NAME]` sections, which are all that a pipeline without Omega needs. A file of Polaris's may hold
 * anything else, and no other file may.
 */
export function parseHostSettings(text: string, origin: SettingsOrigin): SettingsFile["hosts"] {
  const isPolaris = origin.file.endsWith(settingsInHome) || /^\s*\[\s*(polaris|omega)_pr_test/im.test(text);
  if (!isPolaris) return parseWith(onlyHostsIn, text, origin);
  return /^\s*\[\s*host\s/im.test(text) ? parseWith(hostsIn, text, origin) : {};
}
