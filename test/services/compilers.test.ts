// Needs the compilers that it names, and skips those that are missing. CAPTURE=1 rewrites fixtures/warnings/.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run, scratch } from "../support/command.ts";
import { logOf, outline, parse, samples } from "../tasks/warnings/samples.ts";

const root = join(import.meta.dirname, "../..");

test.for(samples)("reads what $program prints", ({ name, program, files, script, expected }, { skip }) => {
  const tree = scratch(files);
  skip(!logOf(`command -v ${program}`, tree), `${program} is not installed`);
  const log = logOf(script, tree);
  if (process.env.CAPTURE)
    writeFileSync(join(root, `fixtures/warnings/${name}.log`), log.replaceAll(tree, "/src/omega"));
  expect(outline(parse(log), tree), log).toEqual(expected);
});

const casesFile = join(root, "../shared/data/warnings/cases.jsonl");

test.skipIf(!existsSync(casesFile))("gives the right answer to each model-written case", async () => {
  const cases = readFileSync(casesFile, "utf8").trim().split("\n");
  expect(cases.length).toBeGreaterThan(0);
  for (const { name, log, tree, expect: expected } of cases.map((line) => JSON.parse(line))) {
    const { stdout } = await run(["warnings", "--json", "--tree", tree, "log"], { cwd: scratch({ log }) });
    expect.soft(JSON.parse(stdout).warnings, name).toMatchObject(expected);
  }
});
