// Parameters are never rounded, and never fall back on a default because their file is damaged.
import { describe, expect, test } from "vitest";
import { project } from "../support/project.ts";

const pipeline = `
  params:
    study: { subject: true }
    steps: { type: number, default: 10, remember: true, env: STEPS }
  targets:
    a: { env: { N: "\${{ params.steps }}" }, run: echo $N >>$RAN }`;
const memory = ".omega-pipeline/params/study/subjects/spin.json";
const current = ".omega-pipeline/params/study/current.json";

async function remembering() {
  const here = project(pipeline);
  await here.make(["--study", "spin", "--steps", "50"]);
  await here.make();
  expect(here.ran()).toEqual(["50"]);
  return here;
}

describe.concurrent("parameters", () => {
  test.each([
    [memory, ""],
    [memory, '{"format":1,"subject":"spin","val'],
    [memory, '{"format":1,"subject":"spin","values":[]}'],
    [memory, '{"format":1,"subject":"spin","values":{"steps":null}}'],
    [memory, '{"format":1,"subject":"spin","values":{"steps":9007199254740993}}'],
    [memory, '{"format":2,"subject":"spin","values":{}}'],
    [current, "null"],
  ])("%s holding %j is named, and deleting it is the cure", async (file, text) => {
    const here = await remembering();
    here.write({ [file]: text });
    const { status, stderr } = await here.run(["make"]);
    expect([status, here.ran()]).toEqual([2, []]);
    expect(stderr).toContain(file);
    expect(stderr).toMatch(/delete that file/i);
    here.remove(file);
    await here.make(["--study", "spin", "--steps", "60"]);
    expect((await here.make()).states.a).toBe("cached");
    expect(here.ran()).toEqual(["60"]);
  });

  test("a remembered value of another type is replaced by its flag", async () => {
    const here = await remembering();
    here.define(pipeline.replace("type: number", "type: list"));
    expect((await here.run(["make"])).stderr).toContain("is not a list. Give --steps again");
    await here.make(["--steps", "7"]);
    expect(here.ran()).toEqual(['["7"]']);
  });

  test("a number that would be rounded is refused from a flag and a variable", async () => {
    const here = project(pipeline);
    expect((await here.run(["make", "--steps", "9007199254740993"])).stderr).toContain("type: string");
    expect((await here.run(["make"], { STEPS: "1e-999" })).stderr).toMatch(/STEPS.*cannot be kept exactly/);
    expect(here.ran()).toEqual([]);
  });
});
