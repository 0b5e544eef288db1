// Whether time and memory grow faster than the work: each shape is really built at one size and at ten times that.
import assert from "node:assert/strict";
import { readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { command, scratch } from "../test/support/command.ts";
import { ratio } from "./support/print.ts";
import { type Cost, costOf, printCost } from "./support/process.ts";
import { pipelineOf, rootOutput, sourcesOf, tree } from "./support/tree.ts";

interface Project {
  readonly cwd: string;
  /** What `out/0` must hold. */
  readonly expected: string;
}

async function build(label: string, { cwd, expected }: Project): Promise<Record<"cold" | "no-op", Cost>> {
  const make = async (kind: string, state: RegExp) => {
    const cost = await costOf([process.execPath, command, "make", "-j", "2", "--json"], cwd);
    for (const target of JSON.parse(cost.stdout).targets) assert.match(target.state, state);
    assert.equal(readFileSync(join(cwd, "out/0"), "utf8").trim(), expected.trim());
    printCost(`${label}: ${kind}`, cost);
    return cost;
  };
  return { cold: await make("cold", /^(?!cached)/), "no-op": await make("no-op", /^cached$/) };
}

async function grow(what: string, size: number, project: (size: number) => Project): Promise<void> {
  const small = await build(`${size} ${what}`, project(size));
  const large = await build(`${10 * size} ${what}`, project(10 * size));
  for (const kind of ["cold", "no-op"] as const) {
    ratio(`${what}, ${kind}: growth in time`, large[kind].seconds, small[kind].seconds, { atMost: 10 });
    ratio(`${what}, ${kind}: growth in memory`, large[kind].megabytes, small[kind].megabytes, { atMost: 10 });
  }
}

function treeOf(size: number, branches: number): Project {
  const steps = tree(size, branches);
  const sources = sourcesOf(steps);
  return { cwd: scratch({ ...sources, "pipeline.yaml": pipelineOf(steps) }), expected: rootOutput(steps, sources) };
}

const oneTarget = (input: string, script: string) =>
  `version: 1\ntargets:\n  all:\n    inputs: ["${input}"]\n    outputs: [out/0]\n    run: ${script} > out/0\n`;

function manyInputs(count: number): Project {
  const files = Array.from({ length: count }, (_, at) => [`src/${Math.floor(at / 100)}/${at}`, `${at}\n`]);
  const pipeline = oneTarget("src/**", "find src -type f | wc -l");
  return { cwd: scratch({ ...Object.fromEntries(files), "pipeline.yaml": pipeline }), expected: `${count}` };
}

function sparseInput(bytes: number): Project {
  const cwd = scratch({ big: "", "pipeline.yaml": oneTarget("big", "wc -c < big") });
  truncateSync(join(cwd, "big"), bytes);
  return { cwd, expected: `${bytes}` };
}

const big = await build("one input of 2 GB", sparseInput(2e9));
ratio("one input of 2 GB: the no-op's time over the cold run's", big["no-op"].seconds, big.cold.seconds);
await grow("targets in a tree", 1000, (size) => treeOf(size, 4));
await grow("targets in a chain", 500, (size) => treeOf(size, 1));
await grow("input files", 10_000, manyInputs);
