// Measures a `make` in which every target runs: the command's own cost, without that of its scripts and hosts.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { made, scratch, start } from "../../test/support/command.ts";
import { succeeded } from "./check.ts";
import { timed } from "./measure.ts";

export interface ColdMake {
  readonly seconds: number;
  /** Seconds until the command said that a target was built. */
  readonly firstResult: number;
  /** Seconds of processor time. */
  readonly cpu: number;
  readonly megabytes: number;
}

const noteUsage = `process.on("exit", () =>
  require("node:fs").writeFileSync(__dirname + "/usage.json", JSON.stringify(process.resourceUsage())));`;

/** Builds the first target of the pipeline in `cwd`, which must come to `count` instances. */
export async function coldMake(
  cwd: string,
  count: number,
  env: Record<string, string> = {},
  flags: readonly string[] = [],
): Promise<ColdMake> {
  const notes = scratch({ "usage.cjs": noteUsage });
  const NODE_OPTIONS = `--require ${JSON.stringify(join(notes, "usage.cjs"))}`;
  const begun = performance.now();
  const { child, seen, ended } = start(["make", "-j", "2", "--json", "--verbose", ...flags], {
    cwd,
    env: { NODE_OPTIONS, ...env },
  });
  let firstResult: number | undefined;
  child.stderr.on("data", () => {
    if (firstResult === undefined && /^built /m.test(seen.stderr)) firstResult = (performance.now() - begun) / 1000;
  });
  const { seconds, result } = await timed(() => ended);

  assert.deepEqual(Object.values(succeeded(made(result)).states), Array(count).fill("built"));
  assert(firstResult !== undefined, "the command never said that a target was built");
  const usage: NodeJS.ResourceUsage = JSON.parse(readFileSync(join(notes, "usage.json"), "utf8"));
  const cpu = (usage.userCPUTime + usage.systemCPUTime) / 1e6;
  return { seconds, firstResult, cpu, megabytes: Math.round(usage.maxRSS / 1000) };
}
