import { readFileSync } from "node:fs";
import { Ajv, type ValidateFunction } from "ajv";
import { globSync } from "tinyglobby";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { run, scratch } from "../support/command.ts";

let validate: ValidateFunction;
beforeAll(async () => {
  const { stdout } = await run(["schema"], { cwd: scratch() });
  validate = new Ajv({
    formats: { regex: true },
    strictTypes: false,
    allErrors: true,
    code: { optimize: false },
  }).compile(JSON.parse(stdout));
});

function faults(text: string) {
  validate(parse(text, { merge: true }));
  return validate.errors ?? [];
}

const withTarget = (target: string) => `{ version: 1, targets: { a: ${target} } }`;

test.each(globSync(["pipeline.yaml", "examples/*/pipeline.yaml"]))("%s fits the JSON Schema", (file) => {
  expect(faults(readFileSync(file, "utf8"))).toEqual([]);
});

test.each([
  ["{ run: x, ouputs: a }", "/targets/a", "additionalProperties"],
  ["{ uses: files.fnid }", "/targets/a/uses", "enum"],
  ["{ run: x, adopt: { uses: nothing } }", "/targets/a/adopt/uses", "enum"],
  ["{ run: x, job: { wallitme: 1h } }", "/targets/a/job", "additionalProperties"],
  ["{ uses: files.find }", "/targets/a", "required"],
  ["{ uses: files.find, with: { in: [a], holding: b, txet: c } }", "/targets/a/with", "additionalProperties"],
  ["{ run: x, adopt: { uses: files.find, with: { in: a, holding: b } } }", "/targets/a/adopt/with/in", "type"],
])("the target %s does not", (target, instancePath, keyword) => {
  expect(faults(withTarget(target))).toContainEqual(expect.objectContaining({ instancePath, keyword }));
});

test("uses may name a file", () => {
  expect(faults(withTarget("{ uses: ./kinds/mean.mjs, with: { file: a } }"))).toEqual([]);
});

test.each(['"${{ params.dirs }}"', '[a, "${{ params.dir }}"]'])("an argument may be written %s", (written) => {
  expect(faults(withTarget(`{ uses: files.find, with: { in: ${written}, holding: b } }`))).toEqual([]);
});

test("templates are checked, and what they may supply is not asked of a target", () => {
  expect(faults(withTarget("{ extends: t, uses: files.find, lock: null }"))).toEqual([]);
  expect(faults("{ version: 1, include: [omega], vars: { a: 1 } }")).toEqual([]);
  expect(faults("{ version: 1, templates: { t: { ouputs: a } } }")).not.toEqual([]);
});
