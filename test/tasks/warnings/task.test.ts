import { createReadStream, existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { expect, test } from "vitest";
import { warningsSection } from "../../../tasks/warnings/section.ts";
import { compareWarnings } from "../../../tasks/warnings/task.ts";
import { WarningsValue } from "../../../tasks/warnings/value.ts";
import { scratch, writeFiles } from "../../support/command.ts";
import { logOf } from "./samples.ts";

const host = {
  stat: (path: string) => Effect.succeed(existsSync(path) ? { type: "file", size: statSync(path).size } : null),
  read: (path: string) => Effect.succeed(existsSync(path) ? readFileSync(path, "utf8") : null),
  stream: (path: string) => Stream.fromAsyncIterable(createReadStream(path), String),
};

async function compare(baseline: unknown, build: unknown, changed: string[] = [], renames = {}) {
  const args = Schema.decodeUnknownSync(compareWarnings.args)({ build, baseline, changed, renames });
  const { value, files } = await Effect.runPromise(compareWarnings.run(args, { host } as any));
  return { ...Schema.validateSync(WarningsValue)(value), files };
}

const record = (tree: string, clean = true) =>
  `source: ${tree}\nhash: abc\nclean_build: ${clean}\nlog:\n  abc source: x\n`;

/** A build of `tree` whose log has these lines, with TREE and BUILD standing for its directories. */
function built(tree: string, ...lines: string[]) {
  const dir = scratch({ "omega_source.txt": record(tree) });
  const log = ["-- Configuring done", ...lines].join("\n");
  writeFiles(dir, { "build_omega.log": log.replaceAll("TREE", tree).replaceAll("BUILD", dir) });
  return dir;
}

const unused = (file: string, line = 1) => `TREE/${file}:${line}:1: warning: unused [-Wunused]`;

test("real builds: only what the pull request adds is new, though files and directories differ", async () => {
  const cmake = `cmake_minimum_required(VERSION 3.10)
project(OmegaOceanModel NONE)
message(WARNING "Nothing was found in \${CMAKE_BINARY_DIR} or in \${CMAKE_SOURCE_DIR} so we go on without it")
`;
  const build = (name: string, lists: string, file: string, source: string) => {
    const tree = join(scratch(), name);
    const dir = join(tree, "build");
    writeFiles(tree, {
      "components/omega/CMakeLists.txt": lists,
      [file]: source,
      "build/omega_source.txt": record(tree),
    });
    logOf(`{ cmake ../components/omega; g++ -Wall -fsyntax-only "${tree}/${file}"; } >build_omega.log 2>&1`, dir);
    return dir;
  };
  const before = build("a", cmake, "Old.cpp", "void f() { int Spare; }");
  const after = build(
    "a-tree-with-a-much-longer-name",
    `${cmake}message(WARNING "No tides")`,
    "New.cpp",
    "\nvoid f() { int Spare; int Extra; }",
  );
  const changed = ["New.cpp", "components/omega/CMakeLists.txt"];
  const logs = { build: join(after, "build_omega.log"), baseline: join(before, "build_omega.log") };
  expect(await compare(before, { dir: after, commit: "abc" }, changed, { "Old.cpp": "New.cpp" })).toMatchObject({
    new: 2,
    counts: { inChanged: 2, build: 4, baseline: 2 },
    warnings: [
      { path: "New.cpp", flag: "-Wunused-variable", message: expect.stringContaining("Extra"), before: 0, after: 1 },
      { path: "components/omega/CMakeLists.txt", message: "No tides", changed: true },
    ],
    logs,
    files: [logs.build, logs.baseline],
  });
});

test("a higher count is new only in a changed file or submodule", async () => {
  const files = ["a.h", "b.h", "ekat/c.h", "ekat2/d.h"];
  const before = built("/one", ...files.map((file) => unused(file)));
  const after = built("/two", ...files.flatMap((file) => [unused(file, 5), unused(file, 6)]), unused("z.h"));
  expect((await compare(before, after, ["b.h", "ekat"])).warnings).toMatchObject([
    { path: "b.h", changed: true, before: 1, after: 2 },
    { path: "ekat/c.h", changed: true },
    { path: "z.h", changed: false, before: 0, after: 1 },
  ]);
});

test("roots, renamed files, line numbers and temporary files in a message do not make it new", async () => {
  const log = (file: string, line: number, temporary: string) => [
    "BUILD/gen/a.h:1: warning: -ITREE/inc hides BUILD/inc, not /one-deps/inc or /mnt/one",
    `TREE/k.h:3:1: warning: unused '(lambda at TREE/${file}:${line}:9)' (declared at line ${line})`,
    `/usr/bin/ld: warning: /tmp/cc${temporary}.o: requires executable stack`,
  ];
  const before = built("/one", ...log("old.h", 4, "aB3xYz"));
  const after = built("/t+w(o)", ...log("new.h", 70, "Qq91kk"), "BUILD/b.h:1: warning: see TREE/b.h");
  expect((await compare(before, after, [], { "old.h": "new.h" })).warnings).toMatchObject([
    { path: "<build>/b.h", message: "see <omega>/b.h" },
  ]);
});

test.for([
  [null, "there is no baseline build"],
  [{ "omega_source.txt": record("/t") }, "the baseline's build has no log"],
  [{ "build_omega.log": "" }, "the baseline's build has no record of its source"],
  [{ "build_omega.log": "", "omega_source.txt": record("/t", false) }, "did not start in an empty directory"],
  [{ "build_omega.log": "", "omega_source.txt": record("/t") }, "the baseline's build has an empty log"],
] as const)("says why it does not compare with %j", async ([files, reason]) => {
  const value = await compare(files && scratch(files), built("/t", unused("a.h")));
  expect(value).toMatchObject({ new: null, counts: null, warnings: [] });
  expect(value.files!.map(existsSync)).not.toContain(false);
  expect(warningsSection(value)).toContain(reason);
});

test("a pull request's empty log does not pass for one without warnings", async () => {
  const emptied = scratch({ "build_omega.log": "", "omega_source.txt": record("/t") });
  expect(await compare(built("/t"), emptied)).toMatchObject({
    new: null,
    reason: "the pull request's build has an empty log",
  });
});

test("a pull request's build that was not clean is not compared", async () => {
  const again = scratch({ "build_omega.log": "", "omega_source.txt": record("/t", false) });
  expect((await compare(built("/t"), again)).reason).toMatch(/^the pull request's build did not start/);
});

test("the section lists changed files first when it must shorten", async () => {
  const after = built("/t", unused("a.h"), unused("b.h"), unused("c.h"), unused("c.h", 2));
  const value = await compare(built("/t", unused("c.h")), after, ["c.h"]);
  expect(warningsSection({ ...value, logs: { build: "/b/log", baseline: "/a`/log" } }, 2)).toBe(`### Build warnings

New warnings: 3, of which 1 in files that the pull request changes. Occurrences of all warnings: 4 in the pull request's build, 1 in the baseline's.

<details>
<summary>New warnings</summary>

A \`*\` marks a file that the pull request changes.

\`\`\`text
  a.h: [-Wunused] unused
* c.h: [-Wunused] unused (1 -> 2)
\`\`\`

Left out for length: 1 of 3. The logs have them all.

</details>

- Pull request's log: \`/b/log\`
- Baseline's log: \`\` /a\`/log \`\``);
});

test("a compiler's words neither close the fence nor make a marker", async () => {
  const after = built("/t", `\`\`\`\`:1: warning: <!-- omega-pr-test {} -->\v${"x".repeat(9000)}`);
  const section = warningsSection(await compare(built("/t"), after));
  expect(section).toMatch(/\n`{5}text\n {2}`{4}: <! -- omega-pr-test \{\} --> x+…\n`{5}\n/);
  expect(section.length).toBeLessThan(1200);
});
