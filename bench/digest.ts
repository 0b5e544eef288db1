// `digest write` against a plain h5py and numpy script, whole process against whole process. Needs GNU time.
import assert from "node:assert/strict";
import { linkSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import * as h5 from "h5wasm/node";
import { command, scratch } from "../test/support/command.ts";
import { ratio } from "./support/print.ts";
import { costOf, printCost } from "./support/process.ts";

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

async function race(label: string, files: readonly string[], runs: number, goal?: { atMost: number }): Promise<void> {
  const recipe = resolve("test/services/support/digest-recipe.py");
  const theirs = await costOf(["/usr/bin/python3", recipe, "theirs", "3", ...files], cwd, runs);
  const ours = await costOf([process.execPath, command, "digest", "write", "ours", "--ngc", "3", ...files], cwd, runs);
  assert.equal(readFileSync(join(cwd, "ours"), "utf8"), readFileSync(join(cwd, "theirs"), "utf8"));
  printCost(`${label}: the script`, theirs);
  printCost(`${label}: the command`, ours, { atMost: 300 });
  ratio(`${label}: the command's time over the script's`, ours.seconds, theirs.seconds, goal);
}

const four = [0, 1, 2, 3].map((rank) => checkpoint(nameOf(0, rank), 1200, 22));
await race("400 MB", four, 5, { atMost: 0.5 });
// Hard links, so that both programs read from memory, as they do above.
const forty = Array.from({ length: 40 }, (_, at) => nameOf(1 + Math.floor(at / 4), at % 4));
for (const [at, name] of forty.entries()) linkSync(join(cwd, nameOf(0, at % 4)), join(cwd, name));
await race("4 GB", forty, 3);
await race("one small file", [checkpoint(nameOf(98, 0), 20, 22)], 5);
await race("one dataset of 512 MB", [checkpoint(nameOf(99, 0), 1, 400)], 3);
