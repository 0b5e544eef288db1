import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run, scratch } from "../support/command.ts";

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
