import { describe, expect, test } from "vitest";
import { project } from "../support/project.ts";

describe.concurrent("templates and includes", () => {
  test("mappings merge, lists append, the rest is replaced, and a template counts once", async () => {
    const here = project(
      `
      templates:
        base: { for: [a], inputs: x, env: { A: 1.10, B: base }, if: false, run: "false" }
        left: { extends: base, env: { B: left } }
        right: { extends: base, inputs: [y] }
      targets:
        t:
          extends: [left, right]
          for: [b]
          if: null
          run: echo $item $A $B "\${INPUTS[@]}" >>$RAN`,
      { x: "", y: "" },
    );
    await here.make();
    expect(here.ran()).toEqual(["a 1.10 left x y", "b 1.10 left x y"]);
  });

  test("entries are replaced by name, and an edit of any file is noticed", async () => {
    const here = project("{}", {
      "pipeline.d/a.yaml": `include: b.yaml\ntargets:\n  t: { outputs: [t], env: { V: "\${{ vars.x }}\${{ vars.y }}" }, run: echo $V >t }`,
      "pipeline.d/b.yaml": "\uFEFFvars: { x: b, y: b }\r\n",
    });
    here.define("include: [pipeline.d/a.yaml, pipeline.d/b.yaml]\nvars: { x: top }");
    await here.make();
    expect([(await here.make()).states, here.read("t")]).toEqual([{ t: "cached" }, "topb\n"]);
    here.write({ "pipeline.d/b.yaml": "vars: { x: c, y: c }" });
    await here.make();
    expect(here.read("t")).toBe("topc\n");
  });

  const uses = "include: lib.yaml\ntargets: { t: { extends: a, run: 'true' } }";
  test.for([
    [uses, "templates:\n  a:\n    ouputs: x", /^error: lib.yaml:3:5: ouputs .*outputs/],
    [uses, "templates:\n  a:\n    needs: [tt]", /lib.yaml:3:13: tt is not a target/],
    [uses, "templates:\n  a:\n    env: { A: '${{ 1 / 0 }}' }", /lib.yaml:3:5: .*divides by zero/],
    [uses, "templates: { aa: {} }", /pipeline.yaml:3:\d+: a is not a template.*aa/],
    [uses, "templates: { a: { extends: b }, b: { extends: a } }", /lib.yaml:1:\d+: .*a -> b -> a/],
    [uses, "include: pipeline.yaml", /lib.yaml:1:1: .*pipeline.yaml -> lib.yaml -> pipeline.yaml/],
    [uses, "version: 2\ntemplates: { a: {} }", /lib.yaml:1:1: .*version: 1/],
    ["include: [omeg]", "", /pipeline.yaml:2:11: omeg .*omega/],
    [
      "include: lib.yaml",
      "targets:\n  t: { env: { A: '${{ vars.x }}' }, run: x }",
      /lib.yaml:2:\d+: x is not under vars/,
    ],
  ] as const)("a mistake is shown where it was written: %#", async ([pipeline, lib, message]) => {
    const { status, stderr } = await project(pipeline, { "lib.yaml": lib }).run(["make"]);
    expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
  });

  test.for(["omega", "prism", "e3sm"])("%s is in the package", async (name) => {
    expect((await project(`include: [${name}]`).run(["list"])).stdout).toMatch(/^(report|sweep|test)/);
  });
});
