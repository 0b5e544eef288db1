import { symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { project } from "../support/project.ts";

const kind = (body: string, imports = "") =>
  `import { defineEffectKind, defineKind, Effect, Schema } from "omega-pipeline";${imports}\nexport default defineKind({\n${body}\n});\n`;
const alone = "targets: { a: { uses: ./kind.mjs } }";

test("a kind runs without node_modules, and again only when its files or arguments change", async () => {
  const pipeline = (by: number) => `
    targets:
      show: { env: { n: "\${{ a.n }}" }, run: 'echo "$n" >>$RAN' }
      a: { uses: ./kinds/kind.mjs, with: { by: ${by} } }`;
  const it = project(pipeline(2), {
    "kinds/kind.mjs": kind(
      `args: { by: Schema.Number }, value: { n: Schema.Number },
       async run({ by }) { console.log("hello"); return { n: by * base * (await import("./late.js")).late }; }`,
      'import { base } from "../base.mjs";',
    ),
    "base.mjs": "export const base = 3;\n",
    "kinds/late.js": "export const late = 1;\n",
  });
  const first = await it.make();
  expect(first.states, first.text).toEqual({ a: "built", show: "built" });
  it.write({ "base.mjs": "\uFEFFexport const base = 3;\r\n" });
  expect((await it.make()).states).toEqual({ a: "cached", show: "cached" });
  it.write({ "kinds/late.js": "export const late = 10;\n" });
  expect((await it.make()).targets.a?.reason).toBe("the task kind's file kinds/late.js changed");
  expect(it.noted()).toEqual(["6", "60"]);
  it.write({ "kinds/kind.mjs": kind("args: { times: Schema.Number }, run() {}") });
  expect(await it.run(["list"])).toMatchObject({ status: 2, stderr: expect.stringContaining("by is not a key here") });
});

test("a kind runs again when a package that it imports changes, or one that the package needs", async () => {
  const manifest = (version: string, dependencies = {}) => JSON.stringify({ version, type: "module", dependencies });
  const it = project(alone, {
    "kind.mjs": kind("value: { n: Schema.Number }, run: () => ({ n })", 'import "fs"; import { n } from "@a/b/n.js";'),
    "node_modules/@a/b/package.json": manifest("1.0.0", { inner: "*", linked: "*" }),
    "node_modules/@a/b/n.js": 'import i from "inner/i.js"; import l from "linked/l.js"; export const n = i * l;',
    "node_modules/inner/package.json": manifest("1.0.0"),
    "node_modules/inner/i.js": "export default 2;",
    "linked/package.json": manifest("1.0.0"),
    "linked/l.js": "export default 1;",
  });
  symlinkSync("../linked", it.path("node_modules/linked"));
  const after = async (files: Record<string, string>) => {
    it.write(files);
    return (await it.make()).targets.a;
  };
  expect(await after({})).toMatchObject({ state: "built", value: { n: 2 } });
  expect(await after({ "node_modules/other/package.json": manifest("1.0.0") })).toMatchObject({ state: "cached" });
  expect(
    await after({
      "node_modules/inner/package.json": manifest("1.1.0"),
      "node_modules/inner/i.js": "export default 3;",
    }),
  ).toMatchObject({ reason: "the package inner changed from 1.0.0 to 1.1.0", value: { n: 3 } });
  expect(await after({ "linked/l.js": "export default 10;" })).toMatchObject({ state: "built", value: { n: 30 } });
});

describe.concurrent("a fault names the user's file and line", () => {
  test.for([
    ["a throw", kind("run() {\n null.x; }"), 1, "kind.mjs:4: TypeError"],
    [
      "a wrong value",
      kind("value: { n: Schema.Number }, run: () => ({ n: '1' })"),
      1,
      "kind.mjs:2: run gave a wrong value: n:",
    ],
    ["NaN", kind("value: { n: Schema.Number }, run: () => ({ n: 0 / 0 })"), 1, "n is NaN"],
    ["a forgotten await", kind("run(_, task) { task.step('s', 'exit 1'); }"), 1, "Put await before"],
    ["a syntax error", kind("run() { let = = 1 }"), 2, "kind.mjs:3:9: syntax error"],
    ["a missing import", kind("run() {}", "\nimport './no.mjs';"), 2, "kind.mjs:2: no.mjs does not exist"],
    ["a missing package", kind("run() {}", "\nimport 'no-such';"), 2, "kind.mjs:2: the package no-such"],
    ["a missing name", kind("run() {}", "\nimport { nil } from 'omega-pipeline';"), 2, "kind.mjs:2: SyntaxError"],
    ["a computed import", kind("run: () => import('./' + 'b.mjs')"), 1, "./b.mjs would not enter the key"],
    ["no Schema", kind("args: { n: Number }, run() {}"), 2, "kind.mjs:2: args.n must be a Schema"],
    ["no kind", "export const a = 1;", 2, "kind.mjs:1: it exports no task kind"],
  ] as const)("%s", async ([, text, status, message]) => {
    const ended = await project(alone, { "kind.mjs": text }).run(["make"]);
    expect(ended).toMatchObject({ status, stderr: expect.stringContaining(message) });
    expect(ended.text).not.toMatch(/fault in omega-pipeline|\n +at /);
  });
});

test("a catch cannot pass off a withheld action or a failed step as a result", async () => {
  const it = project(alone, {
    "kind.mjs": kind(`gate: "mail", async run(_, task) {
      try { task.permit("Send the mail"); await task.write("sent", ""); await task.step("s", "exit 3"); } catch {} }`),
  });
  expect((await it.make()).states).toEqual({ a: "withheld" });
  expect(it.has("sent")).toBe(false);
  expect((await it.make(["--mail"])).targets.a).toMatchObject({
    state: "failed",
    reason: expect.stringContaining("status 3"),
  });
  expect(it.has("sent")).toBe(true);
});

test("a kind may be an Effect", async () => {
  const text = kind(`value: Schema.Int, run: (_, { step }) => Effect.gen(function* () {
    return { value: (yield* step("s", { script: "exit 7" })).status }; })`);
  const it = project(alone, { "kind.mjs": text.replace("defineKind({", "defineEffectKind({") });
  expect((await it.make()).targets.a).toMatchObject({ state: "built", value: 7 });
});
