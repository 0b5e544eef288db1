// A pipeline as it was written and checked.

import type { Json, JsonObject } from "./json.ts";

export type ParamType = "string" | "number" | "boolean" | "path" | "list" | "map" | "path-map";

export interface ParamDefinition {
  readonly type?: ParamType | undefined;
  readonly default?: Json | undefined;
  readonly description?: string | undefined;
  readonly choices?: readonly string[] | undefined;
  readonly env?: string | undefined;
  readonly remember?: boolean | undefined;
  /** `TARGET` or `TARGET.FIELD`: the value that a remembered parameter lapses with. */
  readonly about?: string | undefined;
  readonly apart?: boolean | undefined;
  readonly subject?: boolean | undefined;
  readonly "names-subject"?: string | undefined;
}

export interface TaskCall {
  readonly uses: string;
  readonly with?: JsonObject | undefined;
}

type OneOrMany = string | readonly string[];

/** A target as written, with its expressions still in it. */
export interface TargetDefinition {
  readonly description?: string | undefined;
  readonly setup?: string | undefined;
  readonly run?: string | undefined;
  readonly uses?: string | undefined;
  readonly with?: JsonObject | undefined;
  readonly for?: Json | undefined;
  readonly if?: string | boolean | undefined;
  readonly needs?: OneOrMany | undefined;
  readonly wants?: OneOrMany | undefined;
  readonly "waits-for"?: OneOrMany | undefined;
  readonly "may-need"?: OneOrMany | undefined;
  readonly recalls?: OneOrMany | undefined;
  readonly after?: OneOrMany | undefined;
  readonly inputs?: OneOrMany | undefined;
  readonly send?: OneOrMany | undefined;
  readonly outputs?: OneOrMany | undefined;
  readonly temporary?: OneOrMany | boolean | undefined;
  readonly fetch?: OneOrMany | boolean | undefined;
  readonly tools?: OneOrMany | undefined;
  readonly env?: JsonObject | undefined;
  readonly "pass-env"?: OneOrMany | undefined;
  readonly always?: string | boolean | undefined;
  readonly on?: string | undefined;
  readonly dir?: string | undefined;
  readonly "shared-as"?: string | undefined;
  readonly adopt?: TaskCall | undefined;
  readonly job?: Json | undefined;
  readonly container?: Json | undefined;
  readonly lock?: Json | undefined;
  readonly cores?: string | number | undefined;
  readonly timeout?: string | number | undefined;
  readonly retries?: string | number | undefined;
  readonly outward?: string | undefined;
  readonly subject?: false | undefined;
}

/** The keys that list other targets, each by its name or with an id. */
export const selectorKeys = ["needs", "wants", "waits-for", "may-need", "after"] as const;
export type SelectorKey = (typeof selectorKeys)[number];

/** An entry of a pipeline's `hosts`. */
export interface HostSpec {
  readonly ssh?: string | undefined;
  readonly transport?: string | undefined;
  readonly scheduler?: string | undefined;
  readonly root?: string | undefined;
  readonly setup?: string | undefined;
  /** Defaults for the targets there that have `job`. */
  readonly job?: JsonObject | undefined;
  readonly "max-jobs"?: number | undefined;
  readonly machines?: readonly string[] | undefined;
  readonly detect?: Readonly<Record<string, string>> | undefined;
}

/** The values that a host's `transport` and `scheduler` may have. */
export interface HostChoices {
  readonly transports: readonly string[];
  readonly schedulers: readonly string[];
}

export interface Definitions {
  readonly name?: string | undefined;
  readonly params?: Readonly<Record<string, ParamDefinition>> | undefined;
  readonly vars?: JsonObject | undefined;
  readonly hosts?: Readonly<Record<string, HostSpec>> | undefined;
  readonly targets: Readonly<Record<string, TargetDefinition>>;
}

/** A user's task kind and the local files that it imports: texts by path from the pipeline's directory, its own first. */
export type KindSources = Readonly<Record<string, string>>;

/** The installed versions of the npm packages that a user's task kind depends on, by name. Empty for one that is missing. */
export type KindPackages = Readonly<Record<string, string>>;

export interface Source {
  readonly file: string;
  readonly text: string;
}

/** What checking a file establishes. It is kept under the file's hash, so it must be plain JSON. */
export interface Checked extends Definitions {
  /** The files that it includes, by absolute path. Each comes after those that it includes itself. */
  readonly included: readonly Source[];
  /** For each target, the targets that it names anywhere. */
  readonly edges: Readonly<Record<string, readonly string[]>>;
  /** The caller's variables that its expressions read, in lower case; `*` if they may read any. */
  readonly variables: readonly string[];
  /** The flags that its targets can ask for. */
  readonly gates: readonly string[];
  /** For each `uses` that names a file. These texts are what runs, here and under `--detach`. */
  readonly userKinds?: Readonly<Record<string, KindSources>> | undefined;
  /** For each of those that imports packages. A deputy keeps these versions, so that its keys are the caller's. */
  readonly kindPackages?: Readonly<Record<string, KindPackages>> | undefined;
}

/** What tells a pipeline's work from that of others on the same root. */
export interface Identity {
  /** The top-level `name`, else its folder's name at first use. */
  readonly name: string;
  /** Stays with the folder when it is moved. A copy gets another. */
  readonly folder: string;
  /** The folder had records before it had a name, so some may be in format 1. */
  readonly hadState: boolean;
}

export interface Pipeline extends Checked {
  readonly identity: Identity;
  /** As the user would type it. */
  readonly file: string;
  readonly text: string;
  /** Where targets without `on` or `dir` run. */
  readonly dir: string;
  /** Where this computer's records, logs and stored outputs lie. */
  readonly state: string;
}

export const stateDirName: string = ".omega-pipeline";

/** Past these a pipeline is refused. */
export const limits = {
  bytes: 4 * 1024 * 1024,
  /** Nodes, with every alias written out. */
  nodes: 1_000_000,
  /** Characters, with every alias written out. */
  characters: 16 * 1024 * 1024,
  depth: 50,
  includes: 100,
  instances: 100_000,
} as const;

export const many = <A>(value: A | readonly A[] | undefined | null): readonly A[] =>
  value === undefined || value === null ? [] : Array.isArray(value) ? value : [value as A];

/** Whether a target's work may outlive the command. */
export const isDetached = ({ targets }: Definitions, name: string): boolean =>
  targets[name]?.on !== undefined || Boolean(targets[name]?.job);

/** Whether a target runs nothing, and only stands for those that it needs. */
export const isGathering = (definition: TargetDefinition | undefined): boolean =>
  definition?.run === undefined && definition?.uses === undefined;

/** Splits `suite:aurora` at its first colon. */
export function splitSelector(selector: string): readonly [name: string, id: string | undefined] {
  const colon = selector.indexOf(":");
  return colon < 0 ? [selector, undefined] : [selector.slice(0, colon), selector.slice(colon + 1)];
}

/** A pipeline's bytes as text, whatever its editor did about line endings and a byte-order mark. */
export const textOf = (bytes: Uint8Array): string => new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");

/** The texts of all of a pipeline's files, as one. */
export const wholeText = ({ text, included }: Pick<Pipeline, "text" | "included">): string =>
  [text, ...included.map((source) => source.text)].join("\0");

/** The caller's values of a pipeline's `variables`. */
export const variablesRead = (names: readonly string[]): Readonly<Record<string, string>> =>
  Object.fromEntries(
    Object.entries(process.env).filter(([name]) => names.includes(name.toLowerCase()) || names.includes("*")),
  ) as Record<string, string>;
