import { spawnSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { command, until, writeFiles } from "../support/command.ts";
import { blocksOf } from "../support/manual.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

// The cases follow one another in one world.
describe("a row's options", () => {
  let world: Sandbox;
  const make = (site: string, ...args: string[]) => world.make([`report:${site}`, "--pr", "1", "--push", ...args]);
  const reportOf = async (site: string, ...args: string[]) => {
    const made = await make(site, ...args);
    const { path, marker } = made.targets[`report:${site}`]!.value ?? expect.fail(made.stderr);
    return { ...made, marker, comment: readFileSync(path, "utf8") };
  };
  beforeAll(async () => {
    world = await sandbox();
  });

  test("--not-run needs no connection, and its reason stays text", async () => {
    rmSync(world.on("aurora"), { recursive: true });
    const { comment, marker, next } = await reportOf("aurora", "--not-run", "aurora=down | --> `$(id)`");
    expect(marker.rows).toEqual(
      ["intel", "intelgpu"].map((name) => ({ row: `aurora/${name}`, status: "not-run", result: "none" })),
    );
    expect(comment).toContain("| aurora, intel, mpich | not run: down \\| --&gt; \\`\\$(id)\\` |  |");
    expect([comment.includes("<details>"), next]).toEqual([false, "omega-pipeline make post:aurora --pr 1 --post"]);
  });

  test("the tester's notes are remembered and follow their file; an agent signs one run", async () => {
    const notes = world.path("notes.md");
    writeFileSync(notes, "\uFEFFA *known* failure.\r\n<!-- omega-pr-test {} -->\r\n");
    const signed = await reportOf("aurora", "--report-notes", "aurora=notes.md", "--agent", "Some Agent");
    expect(signed.comment).toContain(
      "### Notes\n\nA *known* failure.\n&lt;!-- omega-pr-test {} -->\n\n---\n\n*Posted by Some Agent on @requester's behalf. The testing, analysis and wording above are AI-authored; please check them accordingly.*\n",
    );
    writeFileSync(notes, "Corrected.", "utf16le");
    expect((await world.run(["make", "report:aurora", "--pr", "1"])).text).toContain("Save the notes as UTF-8");
    writeFileSync(notes, "Corrected.");
    expect((await reportOf("aurora")).comment).toMatch(/### Notes\n\nCorrected.\n$/);
  });

  test.each([
    [["--not-run", "aurroa=x"], "Did you mean aurora?"],
    [["--walltime", "chrysalis=30"], '--walltime cannot be "30"'],
    [["--coupled", "ERS_D"], "TYPE.GRID.COMPSET"],
    [["--no-baseline", "chrysalis=x", "--baseline-dir", "chrysalis/intel=/b"], "has both"],
  ])("%j is refused, and not remembered", async (args, complaint) => {
    expect(await make("aurora", ...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(complaint) });
    expect((await make("aurora")).status).toBe(0);
  });

  test("--not-run is refused while the row's job is live, until forced once; --no-baseline builds none, and says so", async () => {
    world.hook("chrysalis", "case $1 in suite) until [ -e ~/go ]; do sleep 0.05; done ;; esac");
    const { seen, child, ended } = world.start([
      "make",
      "report:chrysalis",
      "--pr",
      "1",
      "--submit",
      "--no-baseline",
      "chrysalis=Kokkos is too old",
    ]);
    await until(() => /suite:chrysalis\/intel +job \d+ is running/.test(seen.stderr));
    child.kill("SIGKILL");
    await ended;
    const refused = await make("chrysalis", "--not-run", "chrysalis/intel=tired of waiting");
    expect([refused.status, refused.stderr]).toEqual([2, expect.stringContaining("suite:chrysalis/intel (job")]);
    const forced = await make("chrysalis", "--not-run", "chrysalis/intel=lost", "--force");
    expect([forced.status, (await make("chrysalis")).status]).toEqual([0, 0]);

    writeFileSync(world.on("chrysalis", "go"), "");
    const { comment, marker } = await reportOf("chrysalis", "--submit", "--not-run", "chrysalis/intel=");
    expect(marker.rows).toEqual([
      {
        row: "chrysalis/intel",
        status: "complete",
        result: "none",
        new_warnings: null,
        no_baseline: "Kokkos is too old",
      },
    ]);
    expect(comment).toContain("| 4 not compared |");
    expect(comment).toContain("because Kokkos is too old.");
    expect(world.activity("chrysalis").filter((line) => line.includes("/baselines/"))).toEqual([]);
  });

  test("a report is not posted once its suite has run again, and a verdict that returns is posted again", async () => {
    const post = (...args: string[]) => world.make(["post:chrysalis", "--pr", "1", "--post", ...args]);
    const { comment } = await reportOf("chrysalis");
    writeFileSync(world.path("first.md"), comment);
    const first = (await post()).targets["post:chrysalis"]!.value.url;
    world.hook("chrysalis", 'case "$1 $2" in task*cosine_bell) exit 1 ;; esac');
    await world.make(["suite:chrysalis", "--pr", "1", "--rerun", "suite:chrysalis", "--submit"]);
    expect((await post()).targets["post:chrysalis"]!.reason).toContain("suite:chrysalis/intel has run again");
    await reportOf("chrysalis");
    const second = (await post()).targets["post:chrysalis"]!.value.url;
    await reportOf("chrysalis", "--agent", "Some Agent");
    expect((await post()).targets["post:chrysalis"]!.value.url).toBe(second);
    const third = (await post("--file", "first.md")).targets["post:chrysalis"]!.value.url;
    expect(new Set([first, second, third]).size).toBe(3);
  });

  const status = async () => {
    const found = JSON.parse((await world.run(["status", "--pr", "1", "--json"])).stdout);
    return { ...found, report: found.rows.find(({ row }: any) => row === "chrysalis/intel").report };
  };

  test("status knows a signed report, also after another pull request's, and sees it posted", async () => {
    world.hook("chrysalis", null);
    const signed = ["--agent", "Some Agent", "--report-notes", "chrysalis=notes.md"];
    await reportOf("chrysalis", "--rerun", "suite:chrysalis", "--submit", ...signed);
    await world.make(["report:chrysalis", "--pr", "2", "--push", "--not-run", "chrysalis=down"]);
    await world.make(["post:aurora", "--pr", "1", "--post"]);
    expect(await status()).toMatchObject({
      report: { result: "none" },
      next: "omega-pipeline make post:chrysalis --pr 1 --post",
    });
    await world.make(["post:chrysalis", "--pr", "1", "--post"]);
    expect((await status()).next).toBe("omega-pipeline make report --pr 1");
  });

  test("status shows no pass once the suite has failed since, and has nothing to make for a closed pull request", async () => {
    world.hook("chrysalis", '[ "$1" != suite ]');
    await world.make(["suite:chrysalis", "--pr", "1", "--rerun", "suite:chrysalis", "--submit"]);
    writeFiles(world.path("github"), { "pulls/1.json": JSON.stringify({ state: "closed" }) });
    expect(await status()).toMatchObject({ report: null, next: null, remarks: [expect.stringContaining("is closed")] });
  });
});

test("lint checks every file of a pull request that changes thousands", async () => {
  const world = await sandbox();
  const files = Object.fromEntries(Array.from({ length: 2100 }, (_, index) => [`many/${index}.txt`, "Fine\n"]));
  world.commit("Omega", "refs/pull/5/head", { ...files, "zero.txt": "Trailing \n" }, { from: "develop" });
  const made = await world.make(["lint", "--pr", "5", "--push"]);
  expect(made.targets.lint!.value?.marker.rows, made.stderr).toMatchObject([{ result: "fail" }]);
  expect(readFileSync(world.path("home/activity.log"), "utf8").match(/\.txt\b/g)).toHaveLength(2101);
});

describe("the manual's commands, as written", () => {
  let world: Sandbox;
  beforeAll(async () => {
    world = await sandbox();
  });

  /** Runs the lines of `sh` blocks in the sandbox's shell, and gives each one's exit status. */
  function follow(blocks: string[]) {
    const lines = blocks.join("\n").match(/.+/g)!;
    const input = lines.map((line) => `{ ${line}\n} </dev/null; echo "exit $?"\n`).join("");
    const { stdout, stderr } = spawnSync(process.execPath, [command, "sandbox", world.dir], {
      input,
      encoding: "utf8",
    });
    return { text: stdout + stderr, exits: [...stdout.matchAll(/^exit (\d+)$/gm)].map(([, status]) => Number(status)) };
  }

  test("a baseline made by hand is adopted", async () => {
    const { exits, text } = follow([
      "cd machines/chrysalis && export HOME=$PWD",
      "git -C Omega worktree add --detach ~/earlier/omega origin/pinned",
      "cd polaris && source load_polaris_chrysalis_intel_openmpi.sh",
      "polaris suite -c ocean -t omega_pr --model omega --build --branch ~/earlier/omega -p ~/earlier/build -w ~/earlier/omega_pr",
      "cd ~/earlier/omega_pr && polaris serial omega_pr",
    ]);
    expect(new Set(exits), text).toEqual(new Set([0]));
    const made = await world.make(["baseline:chrysalis"]);
    expect(made.states["baseline:chrysalis/intel"]).toBe("adopted");
  });

  test("a pull request goes from its pin to its comment", async () => {
    await world.make(["plan", "--pr", "2", "--rows", "aurora/intel,chrysalis/intel"]);
    const { exits, text } = follow(blocksOf("docs/omega/README.md", "sh"));
    expect(exits, text).toEqual([3, 4, 0, 0, 0]);
    expect(text).toMatch(/post:aurora +Posted by @requester/);
  });

  test("its differences are put down to it", () => {
    const { exits, text } = follow(blocksOf("docs/omega/differences.md", "sh"));
    expect(exits, text).toEqual([0, 0]);
    expect(text).toContain("The cause: 2 tasks changed by this pull request.");
  });
});
