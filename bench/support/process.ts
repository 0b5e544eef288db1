import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../../test/support/command.ts";
import { medianOf } from "./measure.ts";
import { figure } from "./print.ts";

export interface Cost {
  readonly seconds: number;
  /** Processor time, its children's included. */
  readonly cpu: number;
  /** The peak of its largest process. */
  readonly megabytes: number;
  readonly stdout: string;
}

/** What the median run of a whole process costs. It must succeed. Needs GNU time. */
export async function costOf(argv: readonly string[], cwd: string, runs = 1): Promise<Cost> {
  const home = scratch();
  const [usage, output] = [join(home, "usage"), join(home, "stdout")];
  const { seconds, result } = await medianOf(runs, async () => {
    const stdout = openSync(output, "w");
    const { status, stderr } = spawnSync("/usr/bin/time", ["-o", usage, "-f", "%U %S %M", ...argv], {
      cwd,
      env: { PATH: process.env.PATH, HOME: home, LANG: "C.UTF-8" },
      stdio: ["ignore", stdout, "pipe"],
      maxBuffer: Infinity,
    });
    closeSync(stdout);
    assert.equal(status, 0, `${argv.join(" ")}: ${stderr.subarray(-2000)}`);
    const [user = NaN, system = NaN, kilobytes = NaN] = readFileSync(usage, "utf8").split(" ").map(Number);
    return { cpu: user + system, megabytes: Math.round(kilobytes / 1000) };
  });
  return { seconds, ...result, stdout: readFileSync(output, "utf8") };
}

export function printCost(label: string, { seconds, cpu, megabytes }: Cost, memory?: { atMost: number }): void {
  figure(label, seconds, { unit: "s" });
  figure("  processor time", cpu, { unit: "s" });
  figure("  peak memory", megabytes, { unit: "MB", ...memory });
}
