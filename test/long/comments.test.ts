import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { write } from "../../fixtures/sandbox/files.ts";
import { type Fault, serveGitHub, token } from "../../fixtures/sandbox/github.ts";
import { run, scratch, until } from "../support/command.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

// The cases follow one another in one world.
let world: Sandbox;
beforeAll(async () => {
  world = await sandbox();
});

const read = (path: string) => (existsSync(path) ? readFileSync(path, "utf8") : "");
const head = (pr: number) => world.git("Omega", "rev-parse", `pull/${pr}/head`);
const faults = (...list: Fault[]) => write(world.path("github/faults.json"), JSON.stringify(list));
const posts = () => read(world.path("github/requests.log")).match(/^POST/gm)?.length ?? 0;
const checks = () => read(world.path("home/activity.log")).match(/.+/g) ?? [];
const status = async (...args: string[]) => JSON.parse((await world.run(["status", "--json", ...args])).stdout);
const rowIn = (found: any, row: string) => found.rows.find((each: any) => each.row === row);

function bodies(pr: number) {
  const dir = world.path(`github/comments/${pr}`);
  return (existsSync(dir) ? readdirSync(dir).sort() : []).map((name) => JSON.parse(read(`${dir}/${name}`)).body);
}

function comment(pr: number, id: number, login: string, body: string) {
  write(world.path(`github/comments/${pr}/${id}.json`), JSON.stringify({ html_url: `#${id}`, body, user: { login } }));
}

/** A report on pull request 4 in the form that Polaris's utility writes. */
const theirs = (fields: string, text = "", pr = 4, commit = head(4)) =>
  `## Testing\n<!-- omega-pr-test {"pr": ${pr}, "pr_head": "${commit}", "test": "${"a".repeat(40)}", "baseline": "${"b".repeat(40)}", ${fields}} -->\n\n${text}\n`;
const rows = (row: string, result = "pass") =>
  `"schema": 2, "rows": [{"row": "${row}", "status": "complete", "result": "${result}", "new_warnings": 0}]`;
const fileOf = (text: string) => `${scratch({ "report.md": text })}/report.md`;
const postFile = (text: string, ...more: string[]) =>
  world.make(["post", "--pr", "4", "--file", fileOf(text), "--post", ...more]);

describe("lint", () => {
  test("comes from CI when that has passed, and is then never posted", async () => {
    const made = await world.make(["lint", "--pr", "1", "--push"]);
    expect(read(made.targets.lint!.value.path)).toContain("passed, in [CI](https://github.com/");
    expect([made.status, made.next, checks()]).toEqual([0, null, []]);
    const posted = await world.make(["post", "--pr", "1", "--post"]);
    expect([posted.status, new Set(Object.values(posted.states)), posts()]).toEqual([0, new Set(["skipped"]), 0]);
  });

  test("after a failure in CI, both checks run here, and the command that writes the comment does not post it", async () => {
    const faulty = world.commit("Omega", "refs/pull/3/head", {
      "a file.txt": "trailing  \n",
      "README.md": (text) => `${text}More\n`,
    });
    const runs = JSON.parse(read(world.path("github/check-runs.json")));
    write(world.path("github/check-runs.json"), JSON.stringify([runs[0], { ...runs[1], head_sha: faulty }]));
    const notes = ["--report-notes", `lint=${fileOf("Known.")}`, "--agent", "Robot"];
    const made = await world.make(["lint", "post:lint", "--pr", "3", "--push", "--post", ...notes]);
    const text = read(made.targets.lint!.value.path);
    expect(text).toMatch(/^## Testing: lint and docs\n<!-- omega-pr-test .*"row": "lint".*"result": "fail"/);
    expect(text).toMatch(/pre-commit on the changed files: failed, in a local run.*\n.*html-strict`\): passed/);
    expect(text).toMatch(/### Notes\n\nKnown\.\n\n---\n\n\*Posted by Robot on @requester's behalf/);
    expect(checks()[0]).toMatch(/--files README.md a file.txt components\/omega\/src\/Driver.cpp$/);
    expect(world.git(world.path("home/Omega"), "status", "--porcelain")).toBe("");
    expect([made.states["post:lint"], posts()]).toEqual(["failed", 0]);
    expect(made.next).toBe("omega-pipeline make post:lint --pr 3 --post");
    expect((await world.make(["post:lint", "--pr", "3", "--post"])).status).toBe(0);
    expect([bodies(3), checks().length]).toEqual([[text], 2]);
  });

  test("a missing Sphinx is no verdict", async () => {
    write(world.path("home/omega_dev/bin/sphinx-build"), "#!/bin/sh\nexit 127\n");
    const made = await world.make(["lint", "--pr", "2", "--push"]);
    expect(made.targets.lint).toMatchObject({ state: "failed", reason: expect.stringContaining("omega_dev_env") });
  });
});

describe("post", () => {
  test("takes only the bytes that were printed, only with its flag, and once", async () => {
    const made = await world.make(["report:pm-gpu", "--pr", "2", "--not-run", "perlmutter=down | for <now>"]);
    const { path } = made.targets["report:pm-cpu"]!.value;
    const printed = read(path);
    expect((await status("--pr", "2")).next).toBe("omega-pipeline make post:pm-cpu --pr 2 --post");
    expect((await world.make(["post:perlmutter", "--pr", "2"])).status).toBe(3);
    appendFileSync(path, "All passed.\n");
    expect((await world.make(["post", "--pr", "2", "--post"])).text).toContain("no longer the report that was written");
    expect(bodies(2)).toEqual([]);
    writeFileSync(path, printed);
    const both = await Promise.all([1, 2].map(() => world.make(["post", "--pr", "2", "--post"])));
    expect([both.map((each) => each.status), bodies(2)]).toEqual([[0, 0], [printed]]);
    expect(rowIn(await status("--pr", "2"), "pm-gpu/gnugpu")).toMatchObject({
      report: { status: "not-run" },
      posted: { status: "not-run", reason: "down | for <now>", author: "requester", stale: false },
    });
  });

  test.each([
    ["has no omega-pr-test marker", () => "## Testing\n"],
    ["on pull request 2, not 4", () => theirs(rows("frontier/craygnu"), "", 2)],
    ["holds several reports", () => theirs(rows("frontier/craygnu")) + theirs(rows("aurora/intel", "fail"))],
    ["is cut short", () => theirs(rows("frontier/craygnu"), "**✅ Pass: bit for bit in 4 of 4 tasks.**\n\nTested the")],
    ["is cut short", () => theirs(rows("frontier/craygnu"), "<details>\n<summary>").replaceAll("\n", "\r")],
    ["longer than GitHub's 65536", () => theirs(rows("frontier/craygnu"), "x".repeat(65_536))],
  ])("refuses a file: %s", async (message, text) => {
    expect(await postFile(text())).toMatchObject({ status: 2, text: expect.stringContaining(message) });
    expect(bodies(4)).toEqual([]);
  });

  test("refuses a stale report unless forced", async () => {
    const text = theirs(rows("chrysalis/intel"), "", 4, head(1));
    expect(await postFile(text)).toMatchObject({ status: 1, text: expect.stringContaining("is stale") });
    expect(bodies(4)).toEqual([]);
    await postFile(text, "--force");
    expect(bodies(4)).toEqual([text]);
  });

  test("posts a file with CRLF and a byte-order mark once, though the reply is lost and it is on page 2", async () => {
    for (let id = 1000; id < 1120; id++) comment(4, id, "someone", "Looks good.");
    const text = theirs(rows("frontier/craygnu"), "All 25 passed.");
    const before = posts();
    faults({ on: "^POST", acts: true });
    const made = await postFile(`\uFEFF${text.replaceAll("\n", "\r\n")}`);
    expect([made.status, made.states["post:frontier"], made.states["post:aurora"]]).toEqual([0, "built", "skipped"]);
    expect((await postFile(text)).text).toContain("Already posted");
    expect([posts() - before, bodies(4).at(-1)]).toEqual([1, text]);
  });

  test("waits out a short rate limit, and names a long one", async () => {
    const text = theirs('"schema": 1, "row": "pm-gpu/gnugpu", "status": "not-run", "result": "none"');
    faults({ on: "^POST", status: 403, headers: { "retry-after": "600" } });
    expect((await postFile(text)).targets["post:pm-cpu"]!.reason).toContain("Wait 10 min");
    faults({ on: "^POST", status: 429, headers: { "retry-after": "1" } });
    expect((await postFile(text)).status).toBe(0);
    expect(bodies(4).filter((body) => body === text)).toHaveLength(1);
  });

  test("asks gh for a token, and with none says how to post by hand", async () => {
    const bin = scratch();
    const env = { PATH: `${bin}:${process.env.PATH}`, GITHUB_API_URL: await serveGitHub(world.path("github")) };
    const text = theirs(rows("aurora/intel"));
    const post = () => run(["make", "post", "--pr", "4", "--file", fileOf(text), "--post"], { cwd: bin, env });
    write(`${bin}/gh`, "#!/bin/sh\nexit 1\n");
    expect(await post()).toMatchObject({ status: 1, text: expect.stringMatching(/by hand: paste .*Omega\/pull\/4/) });
    write(`${bin}/gh`, `#!/bin/sh\n[ "$1 $2" = "auth token" ] && echo ${token}\n`);
    expect((await post()).text).not.toContain(token);
    expect(bodies(4).at(-1)).toBe(text);
  });
});

describe("status", () => {
  test("reads both schemas, and does not let a stranger's marker replace the requester's", async () => {
    comment(4, 50_000, "stranger", theirs(rows("aurora/intel", "fail")));
    comment(4, 50_001, "stranger", theirs(rows("aurora/intelgpu"), "", 2));
    comment(4, 50_002, "stranger", "<!-- omega-pr-test {broken} -->");
    comment(4, 50_003, "colleague", theirs(rows("elsewhere/gnu")));
    const { stdout } = await world.run(["status", "--pr", "4"]);
    expect(stdout).toMatch(/^aurora\/intel +pass .*yes, by @requester\n +also: fail, by @stranger \(not counted/m);
    expect(stdout).toMatch(/^aurora\/intelgpu +untested /m);
    expect(stdout).toMatch(/^chrysalis\/intel +stale \(was pass\) /m);
    expect(stdout).toMatch(/^pm-gpu\/gnugpu +not run .*\nlint .*\nelsewhere\/gnu +untested .* pass, by @colleague/m);
  });

  test("covers every pull request, and goes on without GitHub", async () => {
    faults({ on: "pulls/3" });
    const { subjects } = await status("--all");
    expect(subjects.map(({ pr }: any) => pr)).toEqual([1, 2, 3, 4]);
    expect(rowIn(subjects[0], "lint").ci).toContain("/job/101");
    expect(subjects[2]).toMatchObject({ head: null, remarks: [expect.stringContaining("Cannot reach GitHub")] });
    expect(rowIn(subjects[2], "lint").report.result).toBe("fail");
  });

  test("shows a job with its tasks, changes nothing, and remembers a host that is not connected", async () => {
    const [held, go] = [world.path("held"), world.path("go")];
    const wait = `touch '${held}'; until [ -e '${go}' ] || ((SECONDS > 300)); do sleep 0.1; done`;
    world.hook("chrysalis", `case "$1 $2" in task*/cosine_bell) ${wait} ;; esac`);
    const making = world.start(["make", "baseline:chrysalis", "--pr", "1", "--submit"]);
    const baseline = async () =>
      rowIn(await status("--pr", "1"), "chrysalis/intel").targets.find((it: any) => it.target.startsWith("baseline:"));
    try {
      await until(
        () => existsSync(held) && read(world.path("home/.local/state/omega-pipeline/seen/1.json")).includes('"job"'),
      );
      making.child.kill("SIGINT");
      await making.ended;
      const state = () => world.shell("chrysalis", "find ../../../home/.local -type f -exec cksum {} +").stdout;
      const before = state();
      const live = await baseline();
      expect(live).toMatchObject({
        state: "waiting",
        job: expect.any(String),
        progress: expect.stringMatching(/\d of 4/),
      });
      expect(state()).toBe(before);

      const settings = world.path("home/.config/polaris_pr_test.cfg");
      write(settings, read(settings).replace(/\[host chrysalis\][^[]*/, ""));
      expect(await baseline()).toMatchObject({ job: live.job, asOf: expect.any(String) });
    } finally {
      write(go, "");
    }
  });

  test("of another pipeline gives each target's state", async () => {
    const cwd = scratch({
      "pipeline.yaml": "version: 1\ntargets:\n  b: { needs: [a], run: exit 1 }\n  a: { run: 'true' }\n",
    });
    await run(["make"], { cwd });
    expect((await run(["status"], { cwd })).stdout).toMatch(
      /^a +cached\nb +failed: its script exited.*\nNext: omega-pipeline make b\n$/,
    );
  });
});
