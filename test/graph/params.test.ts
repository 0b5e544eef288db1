// Parameters are never rounded, and never fall back on a default because their file is damaged.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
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

describe.concurrent("a parameter that is about a value", () => {
  const definition = `
    params:
      skip: { type: map, remember: true, about: pin.head }
      queue: { remember: true }
    targets:
      use: { always: true, needs: [pin], env: { S: "\${{ params.skip.a }}\${{ params.skip.b }}", Q: "\${{ params.queue }}" }, run: 'echo "$S/$Q" >>$RAN' }
      pin: { run: cp head "$VALUE" }`;
  async function skipping() {
    const here = project(definition, { head: '{"head": 1, "base": 1}' });
    await here.make(["--skip", "a=old", "--queue", "long"]);
    expect(here.ran()).toEqual(["old/long"]);
    return here;
  }

  test("lasts while that value does, and no longer", async () => {
    const here = await skipping();
    here.write({ head: '{"head": 1, "base": 2}' });
    expect((await here.make(["--rerun", "pin"])).states.pin).toBe("built");
    here.write({ head: '{"head": 2, "base": 2}' });
    expect((await here.make(["--rerun", "pin", "--skip", "b=new"])).text).toContain("forgotten: --skip");
    await here.make();
    expect(here.noted()).toEqual(["old/long", "new/long", "new/long"]);
  });

  test("ends when only that target is made, and is not used while the value is unknown", async () => {
    const here = await skipping();
    here.remove("head");
    expect((await here.make(["--rerun", "pin"])).status).toBe(1);
    here.write({ head: '{"head": 2}' });
    await here.make(["pin", "--rerun", "pin"]);
    await here.make();
    expect(here.ran()).toEqual(["/long"]);
  });

  test.each([
    [[], "old/"],
    [["--rerun", "pin"], "/"],
  ])("remembered without that value, and made with %j, gives %s", async (flags, seen) => {
    const here = await skipping();
    const file = here.path(".omega-pipeline/params/all/subjects");
    const stored = JSON.stringify({ format: 1, subject: "", values: { skip: { a: "old" } } });
    writeFileSync(join(file, readdirSync(file)[0]!), stored);
    here.write({ head: '{"head": 2}' });
    await here.make(flags);
    expect(here.ran()).toEqual([seen]);
  });
});
