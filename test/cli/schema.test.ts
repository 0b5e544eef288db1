import { readFileSync } from "node:fs";
import { Ajv, type ValidateFunction } from "ajv";
import { globSync } from "tinyglobby";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { run, scratch } from "../support/command.ts";

let validate: ValidateFunction;
beforeAll(async () => {
  const { stdout } = await run(["schema"], { cwd: scratch() });
  validate = new Ajv({ formats: { regex: true } }).compile(JSON.parse(stdout));
});

function faults(text: string) {
  validate(parse(text, { merge: true }));
  return validate.errors ?? [];
}

test.each(globSync(["pipeline.yaml", "examples/*/pipeline.yaml"]))("%s fits the JSON Schema", (file) => {
  expect(faults(readFileSync(file, "utf8"))).toEqual([]);
});

test.each([
  ["{ run: x, ouputs: a }", "/targets/a", "additionalProperties"],
  ["{ uses: files.fnid }", "/targets/a/uses", "enum"],
  ["{ run: x, adopt: { uses: nothing } }", "/targets/a/adopt/uses", "enum"],
  ["{ run: x, job: { wallitme: 1h } }", "/targets/a/job", "additionalProperties"],
])("the target %s does not", (target, instancePath, keyword) => {
  expect(faults(`{ version: 1, targets: { a: ${target} } }`)[0]).toMatchObject({ instancePath, keyword });
});
