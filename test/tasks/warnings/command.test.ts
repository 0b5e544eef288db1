import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { run, scratch, start } from "../../support/command.ts";

const warnings = (cwd: string, ...args: string[]) => run(["warnings", ...args], { cwd });
const unused = (path: string, line = 1) => `${path}:${line}:1: warning: unused [-Wunused]\n`;

test("lists each occurrence, with paths relative to the tree however that is spelled", async () => {
  const cwd = scratch({ "real/a.h": "" });
  symlinkSync("real", join(cwd, "link"));
  writeFileSync(join(cwd, "log"), `${unused(`${cwd}/real/x/../a.h`)}${unused(`${cwd}/link2/a.h`)}ld: warning: odd`);
  const { status, stdout } = await warnings(cwd, "--json", "--tree", "link/", "log");
  expect(status).toBe(0);
  expect(JSON.parse(stdout)).toEqual({
    warnings: [
      { path: "a.h", line: 1, message: "unused", flag: "-Wunused" },
      { path: `${cwd}/link2/a.h`, line: 1, message: "unused", flag: "-Wunused" },
      { path: null, line: null, message: "odd", flag: null },
    ],
  });
});

test("--against lists what is absent or on more lines, and takes trees from the files beside the logs", async () => {
  const log = (tree: string, build: string) =>
    `-- Build files have been written to: ${build}\n${unused(`${build}/gen.h`)}${unused(`${tree}/a.h`)}${unused(`${tree}/b.h`)}`;
  const cwd = scratch({
    "old/omega_source.txt": "\ufeffsource: /one\r\n",
    "old/log": log("/one", "/b1"),
    "new/omega_source.txt": "source: /two\n",
    "new/CMakeCache.txt": "//Comment\nOmegaOceanModel_SOURCE_DIR:STATIC=/two/components/omega\n",
    "new/log": `${log("/two", "/b2")}${unused("/two/a.h")}${unused("/two/b.h", 9)}CMake Warning at x.cmake:2 (message):\n  Odd`,
  });
  expect(await warnings(cwd, "new/log", "--against", "old/log")).toMatchObject({
    status: 0,
    stderr: "",
    stdout: "b.h:1: unused [-Wunused]\nb.h:9: unused [-Wunused]\ncomponents/omega/x.cmake:2: Odd\n3 new warnings\n",
  });
});

test("--against says which log is of an incremental build", async () => {
  const record = (clean: boolean) => `source: /t\nclean_build: ${clean}\n`;
  const cwd = scratch({
    "a/omega_source.txt": record(false),
    "a/log": "",
    "b/omega_source.txt": record(true),
    "b/log": "",
  });
  expect((await warnings(cwd, "b/log", "--against", "a/log")).stderr).toMatch(/^.*a\/log .*listed as new\.\n$/);
  expect((await warnings(cwd, "a/log", "--against", "b/log")).stderr).toMatch(/^.*a\/log .*may be missing\.\n$/);
});

test("suggests --against-tree when the other log seems to be of another tree", async () => {
  const cwd = scratch({ old: unused("/one/a.h"), new: unused("/two/a.h", 4) });
  const args = ["--json", "--tree", "/two", "new", "--against", "old"];
  expect((await warnings(cwd, ...args)).stderr).toContain("add --against-tree");
  expect((await warnings(cwd, ...args, "--against-tree", "/one")).text).toBe('{"warnings": []}\n');
});

test.concurrent.for([
  ["--tree /t", "missing required argument"],
  ["log", "Name it with --tree"],
  ["--json --tree /t gone", "Cannot read gone: no such file"],
  ["--json --tree /t log --against .", "Cannot read .: illegal operation on a directory"],
  ["--tree /t log --against-tree /u", "needs --against"],
  ["--tree /t log.gz", "Decompress"],
  ["--tree /t named.gz", "Decompress"],
] as const)("refuses %s", async ([args, message]) => {
  const cwd = scratch({ log: "" });
  // As `gzip -9` begins a file, with its time and name.
  writeFileSync(join(cwd, "named.gz"), "\x1f\x8b\x08\x08time\x02\x03build_omega.log\0", "latin1");
  writeFileSync(join(cwd, "log.gz"), gzipSync(unused("a.h")));
  expect(await warnings(cwd, ...args.split(" "))).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});

test("stops quietly when its reader does", async () => {
  const { child, ended } = start(["warnings", "--tree", "/t", "log"], {
    cwd: scratch({ log: unused("a.h").repeat(1e5) }),
  });
  child.stdout.once("data", () => child.stdout.destroy());
  expect(await ended).toMatchObject({ status: 0, stderr: "" });
});
