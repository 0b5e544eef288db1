// `digest write` against a plain h5py and numpy script, whole process against whole process. Needs GNU time.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { linkSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import * as h5 from "h5wasm/node";
import { command, scratch } from "../test/support/command.ts";
import { medianOf } from "./support/measure.ts";
import { figure, ratio } from "./support/print.ts";

await h5.ready;
const cwd = scratch();
const nameOf = (step: number, rank: number) => `a-${step}-proc${rank}.h5`;

function checkpoint(name: string, datasets: number, edge: number): string {
  const file = new h5.File(join(cwd, name), "w");
  const data = new Float64Array(edge ** 3).map(() => Math.random() - 0.5);
  for (let at = 0; at < datasets; at++) {
    file.create_dataset({ name: `block_${Math.floor(at / 20)}-proc0-v${at % 20}`, shape: [edge, edge, edge], data });
  }
  file.close();
  return name;
}

const measure = (runs: number, ...argv: string[]) =>
  medianOf(runs, async () => {
    const { status, stderr } = spawnSync("/usr/bin/time", ["-f", "%U %S %M", ...argv], { cwd, encoding: "utf8" });
    assert.equal(status, 0, stderr);
    const [user = NaN, system = NaN, kilobytes = NaN] = stderr.split(" ").map(Number);
    return { cpu: user + system, megabytes: Math.round(kilobytes / 1000) };
  });

async function race(label: string, files: readonly string[], runs: number, goal?: { atMost: number }): Promise<void> {
  const recipe = resolve("test/services/support/digest-recipe.py");
  const theirs = await measure(runs, "/usr/bin/python3", recipe, "theirs", "3", ...files);
  const ours = await measure(runs, process.execPath, command, "digest", "write", "ours", "--ngc", "3", ...files);
  assert.equal(readFileSync(join(cwd, "ours"), "utf8"), readFileSync(join(cwd, "theirs"), "utf8"));
  for (const [who, { seconds, result }] of Object.entries({ script: theirs, command: ours })) {
    figure(`${label}: the ${who}`, seconds, { unit: "s" });
    figure(`${label}: the ${who}'s processor time`, result.cpu, { unit: "s" });
  }
  ratio(`${label}: the command's time over the script's`, ours.seconds, theirs.seconds, goal);
  figure(`${label}: the command's peak memory`, ours.result.megabytes, { unit: "MB", atMost: 300 });
}

const four = [0, 1, 2, 3].map((rank) => checkpoint(nameOf(0, rank), 1200, 22));
await race("400 MB", four, 3, { atMost: 0.5 });
// Hard links, so that both programs read from memory, as they do above.
const forty = Array.from({ length: 40 }, (_, at) => nameOf(1 + Math.floor(at / 4), at % 4));
for (const [at, name] of forty.entries()) linkSync(join(cwd, nameOf(0, at % 4)), join(cwd, name));
await race("4 GB", forty, 1);
await race("one small file", [checkpoint(nameOf(98, 0), 20, 22)], 3);
await race("one dataset of 512 MB", [checkpoint(nameOf(99, 0), 1, 400)], 1);
