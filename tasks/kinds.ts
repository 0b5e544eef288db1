// The list of families, all their task kinds, and the way to their parts of a command.
import type { Pipeline, TaskKinds } from "../graph/index.ts";
import { baselines } from "./baselines/index.ts";
import { e3sm } from "./e3sm/index.ts";
import type { Family, Parts, TaskServices } from "./family.ts";
import { files } from "./files/index.ts";
import { git } from "./git/index.ts";
import { github } from "./github/index.ts";
import { omega } from "./omega/index.ts";
import { prism } from "./prism/index.ts";
import { warnings } from "./warnings/index.ts";

/** `--help` lists their commands in this order. */
export const families: readonly Family[] = [files, git, github, warnings, prism, baselines, omega, e3sm];

export const taskKinds: TaskKinds<TaskServices> = Object.assign({}, ...families.map(({ kinds }) => kinds));

/** Loads the parts of a command that come from the families whose kinds the pipeline uses. */
export async function partsOf<Name extends keyof Parts>(command: Name, pipeline: Pipeline): Promise<Parts[Name][]> {
  const used = Object.values(pipeline.targets).flatMap(({ uses, adopt }) => [uses, adopt?.uses]);
  const inUse = families.filter(({ kinds }) => Object.keys(kinds).some((kind) => used.includes(kind)));
  const parts = await Promise.all(inUse.map(async ({ parts }) => (await parts?.[command]?.())?.(pipeline)));
  return parts.filter((part) => part !== undefined);
}
