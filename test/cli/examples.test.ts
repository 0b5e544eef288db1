import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { made, run, scratch } from "../support/command.ts";

const root = join(import.meta.dirname, "../..");

test("the words example", async () => {
  const cwd = scratch();
  cpSync(join(root, "examples/words"), join(cwd, "words"), {
    recursive: true,
    filter: (path) => !/\/(out|\.omega-pipeline)$/.test(path),
  });
  expect((await run(["make", "-C", "words", "--top", "2"], { cwd })).stdout).toBe("8 the\n3 and\n");
  expect((await run(["make", "-C", "words", "share"], { cwd })).status).toBe(3);
});

test("the pipeline in the README", async () => {
  const [, pipeline] = /```yaml\n(version: 1\n[\s\S]*?)```/.exec(readFileSync(join(root, "README.md"), "utf8"))!;
  const cwd = scratch({
    "pipeline.yaml": pipeline!,
    "src/grid.c": "int main(void) { return 0; }\n",
    "src/halo.c": "int halo;\n",
  });
  expect(made(await run(["make", "--json"], { cwd })).states).toEqual({
    app: "built",
    "obj:grid": "built",
    "obj:halo": "built",
  });
});
