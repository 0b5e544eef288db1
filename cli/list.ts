import { expandStatic } from "../graph/expand.ts";
import { located } from "../graph/language/load.ts";
import { splitSelector } from "../graph/language/pipeline.ts";
import { Journal } from "../graph/local/journal.ts";
import { Workspace } from "../graph/local/workspace.ts";
import { Owners } from "../graph/owners.ts";
import type { Invocation } from "./invocation.ts";
import { table } from "./style.ts";

/** The targets, without running or connecting to anything. Instances that only running can tell are those seen so far. */
export async function listCommand({ pipeline, params, options }: Invocation): Promise<number> {
  const ground = {
    pipeline,
    params: params.values,
    env: process.env,
    globs: new Map(),
    workspace: new Workspace(pipeline.dir, pipeline.state),
    owners: new Owners(),
  };
  const families = await Promise.resolve(ground)
    .then(expandStatic)
    .catch(async (mistake) => Promise.reject(await located(pipeline, mistake)));
  let seen: string[] | undefined;
  const seenOf = (name: string) => {
    seen ??= [...new Journal(`${pipeline.state}/journal`).entries.keys()].sort();
    return seen.filter((label) => splitSelector(label)[0] === name);
  };
  const targets = Object.entries(pipeline.targets).map(([name, definition]) => ({
    target: name,
    description: definition.description ?? null,
    instances:
      definition.for === undefined ? null : (families.get(name)?.instances.map(({ label }) => label) ?? seenOf(name)),
  }));
  const rows = targets.flatMap(({ target, description, instances }) => [
    [instances && !families.has(target) ? `${target}:…` : target, description ?? ""],
    ...(instances ?? []).map((label) => [`  ${label}`]),
  ]);
  process.stdout.write(options.json ? `${JSON.stringify({ targets })}\n` : table(rows));
  return 0;
}
