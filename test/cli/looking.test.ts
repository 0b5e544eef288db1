import { describe, expect, test } from "vitest";
import { diff } from "../../cli/commands/why.ts";
import { run } from "../support/command.ts";
import { project } from "../support/project.ts";

describe("why", () => {
  const shown = (name: string, before: string, after: string) =>
    diff({ name, before, after }, (_, text) => text)
      .split("\n  ")
      .slice(1);

  test("shows only the changed members of an argument", () => {
    const lines = shown("with m", '{"a":1,"b":1,"c":["x"]}', '{"a":2,"b":1,"c":["y"]}');
    expect(lines).toEqual(["- a: 1", '- c.0: "x"', "+ a: 2", '+ c.0: "y"']);
  });

  test("shows the part of a long line that changed", () => {
    const [start, kept] = ["x".repeat(500), `…${"x".repeat(80)}`];
    expect(shown("run", `${start}old`, `${start}new`)).toEqual([`- ${kept}old`, `+ ${kept}new`]);
  });

  test("shows lines that only changed places", () => {
    expect(shown("run", "a\nb\nc", "a\nc\nb")).toEqual(["- b", "- c", "+ c", "+ b"]);
  });

  test("counts the lines that it leaves out", () => {
    expect(shown("run", "a", "a\nb".repeat(13)).at(-1)).toBe("+ and 3 more");
  });
});

test("graph does not guess which instances lie behind a pending target", async () => {
  const here = project(`
    targets:
      suite: { for: [a], if: "\${{ ready }}", needs: [build], run: "true" }
      build: { for: [a, b], run: "true" }
      ready: { run: "true" }`);
  expect((await here.run(["graph", "suite", "build:b"])).stdout).toBe(
    "suite:a [pending]\n├─ ready [pending]\n└─ build:… [pending]\nbuild:b [pending]\n",
  );
});

test("log names each log's target, and says how to get a missing one", async () => {
  const here = project("targets: { a: { for: [x, y], run: echo $item }, b: { run: echo } }");
  await here.make();
  expect((await here.run(["log", "a"])).stderr).toMatch(/^==> a:x: \S+\n==> a:y: \S+\n$/);
  const elsewhere = await run(["log", "b", "-f", "../pipeline.yaml"], { cwd: here.path(".omega-pipeline") });
  expect(elsewhere.stderr).toContain("`omega-pipeline make b -f ../pipeline.yaml` runs it.");
});

test("status calls a target failed until it is changed or succeeds, even if it has an earlier result", async () => {
  const here = project(
    `targets:
      all: { needs: [plain, check] }
      plain: { inputs: [in], run: grep -q good in }
      check: { always: true, run: test ! -e broken }`,
    { in: "bad" },
  );
  const states = async () => {
    const { targets } = JSON.parse((await here.run(["status", "--json"])).stdout);
    return Object.fromEntries(targets.map(({ target, state }: any) => [target, state]));
  };
  await here.make();
  expect(await states()).toMatchObject({ plain: "failed", check: "cached" });
  here.write({ in: "good", broken: "" });
  expect(await states()).toMatchObject({ plain: "pending" });
  await here.make();
  expect(await states()).toMatchObject({ plain: "cached", check: "failed" });
  here.remove("broken");
  await here.make();
  expect(await states()).toMatchObject({ all: "cached", check: "cached" });
});
