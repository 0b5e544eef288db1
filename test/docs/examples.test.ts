import { chmodSync, existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { split } from "shlex";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { made, run, scratch } from "../support/command.ts";
import { blocksOf, fence, pages, read, root } from "../support/manual.ts";

const prose = (page: string) => read(page).replace(fence, "");
const blocks = (language: string) => pages.flatMap((page) => blocksOf(page, language).map((text) => ({ page, text })));

/** The whole pipeline that a block is a part of. A workflow's steps and an oracles.yaml are part of none. */
function pipelineAround(text: string) {
  const part = parse(text, { merge: true });
  if (!part || Array.isArray(part) || part.legs) return undefined;
  if (part.version && (part.targets || part.include)) return text;
  const isTopLevel = ["version", "targets", "hosts", "params"].some((key) => key in part);
  const standIns = { mesher: { outputs: ["mesher"], run: "echo 'echo cells' >mesher && chmod +x mesher" } };
  return stringify({ version: 1, targets: { ...standIns, ...(isTopLevel ? {} : part) }, ...(isTopLevel ? part : {}) });
}

describe.concurrent("pipelines", () => {
  const pipelines = blocks("yaml").flatMap(({ page, text }) => {
    const pipeline = pipelineAround(text);
    return pipeline ? [{ page, pipeline }] : [];
  });
  const holding = (words: string) => pipelines.find(({ pipeline }) => pipeline.includes(words))!.pipeline;

  test.for(pipelines)("one in $page loads", async ({ pipeline }) => {
    const [mean = ""] = blocksOf("docs/guide/own-kinds.md", "js");
    const ended = await run(["list"], { cwd: scratch({ "pipeline.yaml": pipeline, "mean.mjs": mean }) });
    expect(ended, pipeline).toMatchObject({ status: 0, stderr: "" });
  });

  test.for([
    ["3", "adopted"],
    ["2", "built"],
  ])("with a shared mesh of version %s, the mesh is %s", async ([version, state]) => {
    const shared = scratch({ version: `${version}\n`, "mesh.nc": "cells\n" });
    const cwd = scratch({ "pipeline.yaml": holding("files.find").replace("/shared/mesh-v3", shared) });
    expect(made(await run(["make", "mesh", "--json"], { cwd })).states.mesh).toBe(state);
  });

  test("input data is restored before the test that reads it", async () => {
    const cwd = scratch({
      "pipeline.yaml": holding("inputdata.restore"),
      "run-test": "#!/bin/sh\ntest -d inputdata\n",
    });
    chmodSync(join(cwd, "run-test"), 0o755);
    const ended = made(await run(["make", "test", "--json", "--store", `file://${scratch()}`], { cwd }));
    expect(ended.states, ended.text).toEqual({ inputdata: "built", test: "built" });
  });
});

describe.concurrent("command lines", () => {
  const exampleOfPage: Record<string, string> = {
    "docs/guide/pull-requests.md": "pull-request",
    "docs/e3sm/README.md": "e3sm",
    "docs/prism/README.md": "prism",
  };
  const helps = new Map<string, Promise<string>>();
  const cwd = scratch(
    Object.fromEntries(
      Object.values(exampleOfPage).map((name) => [`${name}/pipeline.yaml`, read(`examples/${name}/pipeline.yaml`)]),
    ),
  );
  function help(words: string[]) {
    const key = words.join(" ");
    if (!helps.has(key)) {
      const printed = run([...words, "--help"], { cwd }).then(({ stdout }) => stdout);
      helps.set(key, printed);
    }
    return helps.get(key)!;
  }

  /** Checks the words against the command's own help, so that nothing of them is run. */
  async function check(words: string[], page: string): Promise<void> {
    if (words[0] === "sandbox" && words.includes("--")) {
      await check(words.slice(words.indexOf("--") + 1), page);
      return check(words.slice(0, words.indexOf("--")), page);
    }
    const example = exampleOfPage[page];
    const command = words.slice(0, /^Commands:/m.test(await help(words.slice(0, 1))) ? 2 : 1);
    const text = await help(example ? [...command, "-C", example] : command);
    expect(text).toMatch(new RegExp(`^Usage: omega-pipeline ${command.join(" ")} `));
    const known = [...text.matchAll(/^ {2}(-[\w-]+)(?:, (-[\w-]+))?/gm)].flatMap((match) => match.slice(1));
    // Help leaves out the --no- form of a boolean parameter.
    const parameters = text.split(/^Parameters.*/m)[1]?.split(/^Gates/m)[0] ?? "";
    known.push(...[...parameters.matchAll(/^ {2}--([\w-]+) {2}/gm)].map(([, name]) => `--no-${name}`));
    const flags = words.filter((word) => word.startsWith("-")).map((word) => word.split("=")[0]);
    expect(flags.filter((flag) => !known.includes(flag!))).toEqual([]);
  }

  const lines = blocks("sh").flatMap(({ page, text }) =>
    [...text.replaceAll("\\\n", " ").matchAll(/(?:^ *|&& )omega-pipeline (.*?)(?: [#>|&].*)?$/gm)].map((match) => ({
      page,
      line: match[1]!.trim(),
    })),
  );
  test.for(lines)("$page: $line", ({ page, line }) => check(split(line), page));

  test.for(["bake", "make --psuh", "digest wirte a b", "sandbox w -- make --psuh"])("%s would be noticed", (line) =>
    expect(check(split(line), "README.md")).rejects.toThrow(),
  );
});

test("every relative link and anchor resolves", () => {
  const anchors = (page: string) =>
    [...prose(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
      heading!
        .toLowerCase()
        .replace(/[^\p{L}\p{N}_ -]/gu, "")
        .replaceAll(" ", "-"),
    );
  const links = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
      page,
      target: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(pages.length);
  expect(
    links.filter(
      ({ target, anchor }) => !existsSync(join(root, target)) || (anchor && !anchors(target).includes(anchor)),
    ),
  ).toEqual([]);
});
