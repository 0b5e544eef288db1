// Runs the examples in the pages on digests, sweeps, baselines, stores and warnings, as they are written.
import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { commandLine, quote } from "../../graph/index.ts";
import { command, made, run, scratch, writeFiles } from "../support/command.ts";
import { ARCH, workspace } from "../support/e3sm.ts";
import { prism } from "../support/prism.ts";

const blocksOf = (page: string, language: string) =>
  [...readFileSync(`docs/${page}.md`, "utf8").matchAll(/^```(\w*)\n(.*?)^```$/gms)]
    .filter((match) => match[1] === language)
    .map((match) => match[2]!);

/** Runs each line, with a directory in place of any registry, and gives the exit statuses and all that was said. */
function follow(block: string, cwd: string, env: Record<string, string> = {}, store = scratch()) {
  const alias = `omega-pipeline() { ${commandLine([process.execPath, command])} "$@"; }`;
  const lines = block
    .replace(/oci:\/\/\S+/g, quote(`file://${store}`))
    .trim()
    .split("\n");
  const ended = lines.map((line) =>
    spawnSync("bash", ["-c", `${alias}; ${line}`], {
      cwd,
      env: { PATH: process.env.PATH, HOME: join(cwd, ".home"), ...env },
      encoding: "utf8",
    }),
  );
  return {
    statuses: ended.map(({ status }) => status),
    text: ended.map(({ stdout, stderr }) => stdout + stderr).join(""),
  };
}

const onMain = { GITHUB_REF: "refs/heads/main" };

test("prism.md and digest.md", () => {
  const p = prism({ cases: ["passes", "drifts"] });
  renameSync(p.path("passes"), p.path("rmf"));
  cpSync(p.path("rmf"), p.path("rmf-amr"), { recursive: true });
  cpSync(p.path("rmf/golden/cpu"), p.path("rmf/golden/fnl"), { recursive: true });
  const [start = "", blessing = ""] = blocksOf("prism/README", "sh");
  const swept = follow(start, p.dir, { PATH: p.PATH });
  expect(swept.statuses, swept.text).toEqual([1, 0, 0, 0]);
  for (const words of ["Failed cases: drifts", "make golden:CASE", "PASS [rmf/fnl]", "ADAM run complete"]) {
    expect(swept.text).toContain(words);
  }

  cpSync(p.path("rmf/work-pipeline/cpu"), p.path("rmf/work"), { recursive: true });
  const digested = follow(blocksOf("prism/digest", "sh")[0]!.replaceAll("demo-", "passes-"), p.path("rmf"));
  expect(digested.statuses, digested.text).toEqual([0, 0, 0]);

  p.write({ "rmf/input.ini": p.read("drifts/input.ini") });
  const blessed = follow(blessing, p.dir, { PATH: p.PATH });
  expect(blessed.statuses, blessed.text).toEqual([3, 0]);
  expect(p.read("rmf/golden/cpu/digest.txt")).toBe(p.read("drifts/work-pipeline/cpu/digest.txt"));
});

test("baselines.md", async () => {
  const cwd = scratch({
    "results/answer": "1",
    "pipeline.yaml": blocksOf("e3sm/baselines", "yaml")[0]!,
    "run-test": '#!/bin/sh\nmkdir -p "$1" && cat src >"$1/answer"\n',
    src: "2",
  });
  chmodSync(join(cwd, "run-test"), 0o755);
  const store = scratch();
  const block = blocksOf("e3sm/baselines", "sh")[0]!;
  const answer = () => readFileSync(join(cwd, "baselines/answer"), "utf8");
  expect([follow(block, cwd, onMain, store).statuses, answer()]).toEqual([[0, 0], "1"]);

  const args = ["make", "bless", "--bless", "--json", "--store", `file://${store}`];
  expect(made(await run(args, { cwd, env: onMain })).states.bless).toBe("built");
  follow(block.trim().split("\n").at(-1)!, cwd, onMain, store);
  expect(answer()).toBe("2");
});

test("shared-cache.md", () => {
  const [inCi = "", onLaptop = ""] = blocksOf("guide/shared-cache", "sh")[0]!.split("\n");
  const project = () =>
    scratch({ "pipeline.yaml": "version: 1\ntargets: { app: { outputs: [app], run: date >app } }" });
  const store = scratch();
  expect(follow(inCi, project(), {}, store).statuses).toEqual([0]);
  expect(follow(onLaptop, project(), {}, store).text).toContain("1 restored");
});

test("e3sm.md", () => {
  const { dir, home } = workspace();
  const block = blocksOf("e3sm/README", "sh")
    .join("")
    .replaceAll("/data/e3sm", `${home}/store`)
    .replaceAll("omega-pipeline make", `omega-pipeline make --inputdata-server file://${home}/server`);
  const PATH = `${join(process.cwd(), "fixtures/e3sm/bin")}:${process.env.PATH}`;
  const { statuses, text } = follow(block, dir, { PATH, HOME: home });
  expect(statuses, text).toEqual([0, 0, 0]);
  expect(text).toMatch(new RegExp(`not compared.*blessed e3sm-gh-baselines-gnu13-openmpi4-${ARCH}`, "s"));
  expect(existsSync(join(dir, "e3sm-testing"))).toBe(true);
});

test("warnings.md", () => {
  const cwd = scratch();
  const log = (tree: string, ...names: string[]) =>
    names.map((name) => `${tree}/a.cpp:1:1: warning: unused variable '${name}' [-Wunused-variable]\n`).join("");
  writeFiles(cwd, {
    "build.log": log(`${cwd}/.home/omega`, "Old", "Spare"),
    "old.log": log(`${cwd}/.home/omega`, "Old"),
    "pr/build_omega.log": log("/pr", "Old", "Spare"),
    "pr/omega_source.txt": "source: /pr\n",
    "base/build_omega.log": log("/base", "Old"),
    "base/omega_source.txt": "source: /base\n",
  });
  const { statuses, text } = follow(blocksOf("omega/warnings", "sh")[0]!, cwd);
  expect(statuses, text).toEqual([0, 0, 0]);
  expect(text).toMatch(/^2 warnings\n.*Spare.*\n1 new warning\n\{"warnings": \[\n\{"path":"a.cpp".*Spare.*\n]}\n$/m);
});
