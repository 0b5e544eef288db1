// Which changes to Omega's tree count as documentation.
import { execFileSync } from "node:child_process";
import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import { Git } from "../../../resources/git.ts";
import { Repository } from "../../../resources/git-repository.ts";
import { differOnlyInDocs } from "../../../tasks/omega/plan/docs-only.ts";
import { scratch } from "../../support/command.ts";

/** By path: a mode and a text, or null for no file. */
type Files = Record<string, readonly [mode: string, text: string] | null>;
const file = (text: string) => ["100644", text] as const;
const link = (to: string) => ["120000", to] as const;
const doc = "components/omega/doc";
const start: Files = {
  "src/a.cpp": file("code"),
  "src/table.h": link("../notes/table.md"),
  "src/more": link(`../${doc}/more/`),
  "notes/table.md": file("table"),
  [`${doc}/more/b.h`]: file("b"),
  [`${doc}/conf.py`]: file("conf"),
  "README.md": file("readme"),
  cime: ["160000", "1".repeat(40)],
};

test.each<[string, Files, boolean]>([
  ["nothing", {}, true],
  ["documents", { "README.md": null, [`${doc}/conf.py`]: file("new"), "src/né w\t.md": file("new") }, true],
  ["code beside them", { "README.md": file("new"), "src/a.cpp": file("new") }, false],
  ["code moved into the docs", { "src/a.cpp": null, [`${doc}/a.cpp`]: file("code") }, false],
  ["a document moved out of them", { [`${doc}/conf.py`]: null, "src/conf.py": file("conf") }, false],
  ["a mode", { "src/a.cpp": ["100755", "code"] }, false],
  ["a submodule's pin", { cime: ["160000", "2".repeat(40)] }, false],
  ["a submodule among the docs", { [`${doc}/theme`]: ["160000", "2".repeat(40)] }, false],
  ["a link called .md", { "README.md": link("src/a.cpp") }, false],
  ["a document that code links to", { "notes/table.md": file("new") }, false],
  ["a file in a folder that code links to", { [`${doc}/more/b.h`]: file("new") }, false],
  ["names that only look alike", { [`${doc}s/a.cpp`]: file("new") }, false],
  ["a folder called .md", { "a.md/a.cpp": file("new") }, false],
])("a change of %s", async (_, changes, isDocs) => {
  const dir = scratch();
  const git = (args: readonly string[], input?: string) =>
    execFileSync("git", args, { cwd: dir, input, encoding: "utf8" });
  const commit = (branch: string, files: Files) =>
    `commit refs/heads/${branch}\ncommitter A <a@example.invalid> 0 +0000\ndata 0\n${Object.entries(files)
      .map(([path, entry]) => {
        if (!entry) return "";
        const [mode, text] = entry;
        return mode === "160000"
          ? `M ${mode} ${text} ${path}\n`
          : `M ${mode} inline ${path}\ndata ${text.length}\n${text}\n`;
      })
      .join("")}\n`;
  git(["init", "--quiet", "--bare"]);
  git(["fast-import", "--quiet"], commit("old", start) + commit("new", { ...start, ...changes }));
  const service: any = {
    run: (_: string, args: string[], options: any) => Effect.sync(() => ({ stdout: git(args, options?.input) })),
  };
  const asked = differOnlyInDocs(new Repository(dir), "old", "new");
  expect(await Effect.runPromise(Effect.provideService(asked, Git, service))).toBe(isDocs);
});
