import { execFileSync, spawnSync } from "node:child_process";
import { cpSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { command, scratch, until } from "../support/command.ts";
import { blocksOf, root } from "../support/manual.ts";
import { project } from "../support/project.ts";

test("under --detach, a host finishes a kind's steps and its job, each once", async () => {
  const it = project(
    `
    hosts: { hpc: { transport: local, scheduler: local, root: hpc } }
    targets:
      a: { on: hpc, job: true, uses: ./kind.mjs, with: { ran: $RAN } }`,
    {
      "hpc/.keep": "",
      "kind.mjs": `import { defineKind, Schema } from "omega-pipeline";
        export default defineKind({ args: { ran: Schema.String }, value: Schema.String, async run(env, task) {
          await task.step("prepare", 'until [ -e go ]; do sleep 0.1; done; echo prepare >>"$ran"', { env });
          await task.step("solve", 'echo 42 >answer; echo solve >>"$ran"', { env, inJob: true });
          return task.read("answer");
        } });`,
    },
  );
  const detached = await it.make(["--detach", "--submit"]);
  expect(detached.states, detached.text).toEqual({ a: "waiting" });
  it.write({ "hpc/go": "" });
  await until(() => it.noted().includes("solve"));
  expect((await it.make()).targets.a).toMatchObject({ value: "42\n" });
  expect(it.noted()).toEqual(["prepare", "solve"]);
});

test("with only the package installed, the manual's kinds import and type-check, and a wrong one does not", () => {
  const wrong = `import { defineKind, Schema } from "omega-pipeline";
    export default defineKind({ args: { a: Schema.String }, value: { n: Schema.Number }, run: async ({ a }) => ({ n: a }) });`;
  const kinds = blocksOf("docs/guide/own-kinds.md", "js").map((text, index) => [`kind${index}.mjs`, text]);
  const compilerOptions = {
    strict: true,
    checkJs: true,
    noEmit: true,
    module: "nodenext",
    target: "es2022",
    types: [],
  };
  const cwd = scratch({
    ...Object.fromEntries(kinds),
    "wrong.mjs": wrong,
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  const installed = join(cwd, "node_modules/omega-pipeline");
  cpSync(dirname(command), join(installed, "dist"), { recursive: true });
  cpSync(join(root, "package.json"), join(installed, "package.json"));
  execFileSync(process.execPath, [join(root, "types.js"), join(installed, "dist")]);
  const { stdout } = spawnSync(join(root, "node_modules/.bin/tsc"), ["-p", "."], { cwd, encoding: "utf8" });
  expect(stdout.match(/^\S+?(?=\()/gm), stdout).toEqual(["wrong.mjs"]);
  expect(kinds.length).toBeGreaterThan(2);
  for (const [name] of kinds) execFileSync(process.execPath, [name!], { cwd });
});
