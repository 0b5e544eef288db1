import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { scratch } from "../support/command.ts";

// These reach the npm registry, and take the project as it is committed.
const clone = join(scratch(), "clone");
const inDir = (cwd: string, program: string, ...args: string[]) =>
  execFileSync(program, args, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "pipe"] });

beforeAll(() => void inDir(".", "git", "clone", "--quiet", join(import.meta.dirname, "../.."), clone));

test("a fresh clone runs the demo", { timeout: 300_000 }, () => {
  inDir(clone, "npm", "ci");
  expect(inDir(clone, "bash", "-c", "npm start 2>&1")).toContain("FAIL on 2 of 2 rows tested");
});

test.each([
  ["tarball", () => join(clone, inDir(clone, "npm", "pack", "--silent").trim())],
  ["git URL", () => `git+file://${clone}`],
])("installed from a %s, it tests a pull request", { timeout: 300_000 }, (_, source) => {
  const home = scratch({ "package.json": "{}" });
  inDir(home, "npm", "install", source());
  const args = "sandbox w -- make report:chrysalis --pr 1 --push --submit".split(" ");
  expect(inDir(home, join(home, "node_modules/.bin/omega-pipeline"), ...args)).toContain('"result": "pass"');
});
