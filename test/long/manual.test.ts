import { execFile } from "node:child_process";
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { scratch } from "../support/command.ts";
import { pages as allPages, blocksOf, read, root } from "../support/manual.ts";

// The manual's own lines, typed at a shell that has the package installed as the README says.
const home = scratch();
const clone = join(home, "clone");
const env = {
  PATH: `${home}/bin:${process.env.PATH}`,
  HOME: home,
  USER: "tester",
  LANG: "C.UTF-8",
  npm_config_prefix: home,
  npm_config_offline: "true",
};
const timeout = 900_000;

/** Gives both streams as one text, as a terminal would. */
const shell = (script: string, cwd: string) =>
  new Promise<{ status: unknown; text: string }>((resolve) => {
    execFile("bash", ["-c", `exec 2>&1 </dev/null\n${script}`], { cwd, env }, (error, text) =>
      resolve({ status: error ? error.code : 0, text }),
    );
  });

async function succeeds(script: string, cwd: string) {
  const { status, text } = await shell(script, cwd);
  expect(status, text).toBe(0);
  return text;
}

const shellLines = (page: string) => blocksOf(page, "sh").flatMap((block) => block.trim().split("\n"));
const lineOf = (page: string, words: string) =>
  shellLines(page).find((line) => line.includes(words)) ?? expect.fail(`${page} has no line with ${words}`);

beforeAll(async () => {
  const isMade = /(^|\/)(\.git|node_modules|dist|\.dist-.*|\.sandbox|\.omega-pipeline|out|.*\.tgz)$/;
  cpSync(root, clone, { recursive: true, filter: (path) => !isMade.test(relative(root, path)) });
  // In place of `npm ci`, which test/services/install.test.ts runs.
  symlinkSync(join(root, "node_modules"), join(clone, "node_modules"));
  await succeeds(lineOf("README.md", "npm pack"), clone);
}, timeout);

const sources = {
  "src/grid.c": "extern int halo;\nint main(void) { return halo; }\n",
  "src/halo.c": "int halo = 3;\n",
};
const readmeProject = () => scratch({ ...sources, "pipeline.yaml": blocksOf("README.md", "yaml")[0]! });

describe.concurrent("a transcript is what the pipeline above it gives", { timeout }, () => {
  const pages = allPages.filter((page) => page === "README.md" || page.startsWith("docs/guide/"));
  const transcripts = pages.flatMap((page) =>
    [...read(page).matchAll(/^```yaml\n([^`]*)```\n(?:(?!```).)*```console\n(.*?)^```$/gms)].map(
      ([, pipeline, transcript], index) => ({ page, index, pipeline: pipeline!, transcript: transcript! }),
    ),
  );
  const patternOf = (line: string) =>
    new RegExp(`^${line.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("…", ".*")}$`);
  /** Leaves out what depends on timing: the order, the durations and the lines for slow work. */
  const steady = (text: string) =>
    (text.match(/^(?!working ).+/gm) ?? []).map((line) => line.replace(/ \([\d.ms]+s\)$/, "")).sort();

  test("each is found", () => {
    expect(transcripts.map(({ transcript }) => transcript)).toEqual(pages.flatMap((page) => blocksOf(page, "console")));
  });

  test.for(transcripts)("$page, $index", async ({ pipeline, transcript }) => {
    const cwd = scratch({ ...sources, "pipeline.yaml": pipeline });
    for (const [, line, shown] of transcript.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm)) {
      const { text } = await shell(line!, cwd);
      expect(steady(text), line).toEqual(steady(shown!).map((each) => expect.stringMatching(patternOf(each))));
    }
  });
});

describe.concurrent("small examples", { timeout }, () => {
  test("the README's pipeline builds a program, and --json is as docs/reference/commands.md shows", async () => {
    const cwd = readmeProject();
    await succeeds("omega-pipeline make", cwd);
    expect((await shell("out/app", cwd)).status).toBe(3);
    const printed = JSON.parse(await succeeds("echo >>src/grid.c; omega-pipeline make obj:grid --json 2>log", cwd));
    const shown = JSON.parse(blocksOf("docs/reference/commands.md", "json")[0]!);
    shown.targets[0].key = expect.stringMatching(/^[0-9a-f]{64}$/);
    expect(printed).toMatchObject(shown);
  });

  test("examples/words", async () => {
    expect(await succeeds(lineOf("README.md", "examples/words"), clone)).toContain("8 the\n3 and\n");
    const cwd = join(clone, "examples/words");
    await succeeds("omega-pipeline make --top 2", cwd);
    expect((await shell("omega-pipeline make share --top 2", cwd)).status).toBe(3);
    await succeeds("omega-pipeline make share --top 2 --share", cwd);
    expect(readFileSync(join(home, "commonest.txt"), "utf8")).toBe("8 the\n3 and\n");
  });

  test("docs/guide/editors.md writes the file that its pipeline names", async () => {
    const cwd = scratch();
    await succeeds(lineOf("docs/guide/editors.md", "schema"), cwd);
    const file = /\$schema=(.*)/.exec(blocksOf("docs/guide/editors.md", "yaml")[0]!)![1]!;
    expect(JSON.parse(readFileSync(join(cwd, file), "utf8")).properties).toHaveProperty("targets");
  });
});

test("npm start ends with the verdict on a pull request that changes answers", { timeout }, async () => {
  expect(await succeeds(lineOf("README.md", "npm start"), clone)).toMatch(
    /FAIL on 2 of 2 rows tested\. Answers change.*\nNext: /s,
  );
});

// The cases follow one another in one world.
describe("in the sandbox's shell", { timeout }, () => {
  const cwd = scratch();
  const typed = (line: string) => shell(`omega-pipeline sandbox demo <<'END'\n${line}\nEND`, cwd);
  const [pin, build, again] = shellLines("README.md").filter((line) => line.includes("--pr 2"));
  const verdict = "FAIL on 2 of 2 rows tested";
  /** Without `--verbose`, no line says that a target was built. */
  const verbosely = (line: string) => line.replace(" make ", " make --verbose ");

  test("the README's first line stops before the push", async () => {
    expect(await typed(pin!)).toEqual({
      status: 3,
      text: expect.stringContaining("With --push, publish would do this"),
    });
  });

  test("its second gives the verdict, and its third builds nothing on the machine", async () => {
    expect(await typed(build!)).toEqual({ status: 0, text: expect.stringContaining(verdict) });
    const { status, text } = await typed(verbosely(again!));
    expect([status, text]).toEqual([0, expect.stringContaining(verdict)]);
    expect(text).not.toMatch(/^built +\S+:aurora\//m);
  });

  test("a control on one row gives the cause for that row alone", async () => {
    const { text } = await typed("omega-pipeline make control:aurora/intel report:aurora --pr 2 --submit");
    expect(text).toMatch(/^Differs on both rows: /m);
    expect(text).toMatch(/^aurora\/intel: The cause: .*\naurora\/intelgpu: The cause is not known/m);
  });

  test("the queue options of docs/omega/machines.md are remembered, and repeat no job", async () => {
    const { status, text } = await typed(verbosely(lineOf("docs/omega/machines.md", "--walltime")));
    expect(status, text).toBe(0);
    expect(text).not.toMatch(/^built +\S+:aurora\//m);
    const rerun = await typed("omega-pipeline make ctest:aurora/intelgpu --rerun ctest:aurora/intelgpu -n");
    expect(rerun.text).toContain(
      "--walltime aurora/intelgpu=2h (remembered), --account aurora=my-project (remembered)",
    );
  });

  test("the line of docs/omega/machines.md for Frontier runs there", async () => {
    const branch = await succeeds("git -C demo/github/fork.git branch --format='%(refname:short)' | head -1", cwd);
    const line = lineOf("docs/omega/machines.md", "report:frontier")
      .replace("FORK", "git@github.com:requester/E3SM.git")
      .replace("BRANCH", branch.trim());
    const ended = await typed(`cd machines/frontier; HOME=$PWD POLARIS_MACHINE=frontier ${line}`);
    expect(ended).toEqual({ status: 0, text: expect.stringMatching(/^frontier\/craygnu +FAIL /m) });
  });
});
