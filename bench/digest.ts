// `digest write` against a plain h5py and numpy script, whole process against whole process. Needs GNU time.
import assert from "node:assert/strict";
import { linkSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { command, scratch } from "../test/support/command.ts";
import { recipe, writeCheckpoint } from "./support/checkpoints.ts";
import { ratio } from "./support/print.ts";
import { costOf, printCost } from "./support/process.ts";

const cwd = scratch();
const nameOf = (step: number, rank: number) => `a-${step}-proc${rank}.h5`;

function checkpoint(name: string, datasets: number, edge: number): string {
  writeCheckpoint(join(cwd, name), datasets, edge);
  return name;
}

async function race(label: string, files: readonly string[], runs: number, goal?: { atMost: number }): Promise<void> {
  const theirs = await costOf([...recipe, "theirs", "3", ...files], cwd, runs);
  const ours = await costOf([process.execPath, command, "digest", "write", "ours", "--ngc", "3", ...files], cwd, runs);
  assert.equal(readFileSync(join(cwd, "ours"), "utf8"), readFileSync(join(cwd, "theirs"), "utf8"));
  printCost(`${label}: the script`, theirs);
  printCost(`${label}: the command`, ours, { atMost: 300 });
  ratio(`${label}: the command's time over the script's`, ours.seconds, theirs.seconds, goal);
}

const four = [0, 1, 2, 3].map((rank) => checkpoint(nameOf(0, rank), 1200, 22));
await race("400 MB", four, 5, { atMost: 1 });
// Hard links, so that both programs read from memory, as they do above.
const forty = Array.from({ length: 40 }, (_, at) => nameOf(1 + Math.floor(at / 4), at % 4));
for (const [at, name] of forty.entries()) linkSync(join(cwd, nameOf(0, at % 4)), join(cwd, name));
await race("4 GB", forty, 3, { atMost: 0.5 });
await race("one small file", [checkpoint(nameOf(98, 0), 20, 22)], 5);
await race("one dataset of 512 MB", [checkpoint(nameOf(99, 0), 1, 400)], 3);
