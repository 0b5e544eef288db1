import { renameSync, writeFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { serveGitHub } from "../../../../fixtures/sandbox/github.ts";
import type { AnyTaskKind, TaskContext } from "../../../../graph/index.ts";
import { gitLayer } from "../../../../resources/git.ts";
import { githubLayer } from "../../../../resources/github.ts";
import { settingsLayer } from "../../../../resources/settings.ts";
import { pin } from "../../../../tasks/omega/pins/pin.ts";
import { polarisPin } from "../../../../tasks/omega/pins/polaris-pin.ts";
import { publish } from "../../../../tasks/omega/pins/publish.ts";
import { scratch, writeFiles } from "../../../support/command.ts";
import { type Sandbox, sandbox } from "../../../support/sandbox.ts";

let world: Sandbox;
let polaris: any;
let notes: string[];

/** The kind's value, or its error as text. Pushes are allowed. */
function call(kind: AnyTaskKind<any>, args: object, permit = () => {}): Promise<any> {
  notes = [];
  const context = { note: (text: string) => notes.push(text), permit: () => Effect.sync(permit) };
  return kind.run(Schema.decodeUnknownSync(kind.args)(args), context as unknown as TaskContext).pipe(
    Effect.match({
      onSuccess: ({ value }) => value,
      onFailure: (it: any) => `${it._tag}: ${it.reason ?? it.message}`,
    }),
    Effect.provide(Layer.mergeAll(gitLayer, githubLayer, settingsLayer(undefined))),
    (effect) => Effect.runPromise(effect as Effect.Effect<any>),
  );
}

const pinned = (args: object) => call(pin, { pr: 1, polaris, ...args });
const omega = (ref: string) => world.git("Omega", "rev-parse", ref);
const parents = (commit: string) => world.git(world.path("home/Omega"), "rev-parse", `${commit}^@`).split("\n");

beforeAll(async () => {
  world = await sandbox();
  vi.stubEnv("HOME", world.path("home"));
  vi.stubEnv("GITHUB_API_URL", await serveGitHub(world.path("github")));
  for (const name of ["GH_TOKEN", "GITHUB_TOKEN", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"]) vi.stubEnv(name, undefined);
  vi.stubEnv("OMEGA_PIPELINE_GIT_TIMEOUT", "60");
  polaris = await call(polarisPin, { pr: null });
});
afterAll(() => void vi.unstubAllEnvs());

describe("choosing commits", () => {
  test("Polaris is main unless a ref is given, on each side", async () => {
    const side = { commit: world.git("polaris", "rev-parse", "main"), omega: world.pinned() };
    expect(polaris).toEqual({ ...side, baseline: side });
    const release = world.git("polaris", "rev-parse", "1.1.0");
    const refs = { "polaris-ref": "1.1.0", "baseline-polaris-ref": side.commit.slice(0, 8) };
    expect(await call(polarisPin, { pr: 1, ...refs })).toEqual({ ...side, commit: release, baseline: side });
  });

  test("extra merges go on top, and a baseline merge works with the submodule", async () => {
    const path = world.git("Omega", "ls-tree", "-r", "--name-only", "pinned").match(/.*\.h$/m)![0];
    const text = `${world.git("Omega", "show", `pinned:${path}`)}\n`;
    const fix = world.commit("Omega", "refs/pull/9/head", { "fix.txt": "A fix\n" }, { from: "pinned" });
    const move = world.commit("Omega", "refs/pull/8/head", { [path]: null, "Moved.h": text }, { from: "develop" });
    const value = await pinned({ "merge-pr": ["9", "8"], "baseline-merge-pr": ["9"] });
    const [withFix, last] = parents(value.test_commit);
    const [merge, first] = parents(withFix!);
    expect([...parents(merge!), first, last]).toEqual([omega("develop"), omega("pull/1/head"), fix, move]);
    expect(parents(value.baseline.commit)).toEqual([world.pinned(), fix]);
    expect(value).toMatchObject({
      baseline: { source: "polaris-submodule" },
      extra_merges: [
        { pull_request: 8, commit: move, sides: ["test"] },
        { pull_request: 9, commit: fix, sides: ["test", "baseline"] },
      ],
      changed_files: world.git("Omega", "diff", "--name-only", "develop...pull/1/head").split("\n"),
      renames: { [path]: "Moved.h" },
    });
    const { fork, branch } = await call(publish, { pin: value, rows: [] });
    expect((await pinned({ fork, branch })).baseline).toEqual(value.baseline);
  });

  test("--test-ref is taken from the fork, and must contain both heads; --baseline ignores the fork's copy", async () => {
    const resolved = world.git("Omega", "commit-tree", "-p", "develop", "-p", "pull/4/head", "-m", "Mine", "develop:");
    const branches = [`${resolved}:refs/heads/mine`, "pull/4/head:refs/heads/pinned"];
    world.git("Omega", "push", world.bare("fork"), ...branches);
    expect(await pinned({ pr: 4, "test-ref": "mine", baseline: "pinned", reason: "Evidence" })).toMatchObject({
      test_commit: resolved,
      baseline: { commit: world.pinned(), source: "pinned" },
    });
    expect(await pinned({ "test-ref": "mine" })).toMatch(/^Failed: .* does not contain the head of pull request 1/);
  });

  test("a pull request that is missing, closed or being pushed to is refused, as is an unknown ref", async () => {
    expect(await pinned({ pr: 77 })).toMatch(/^Mistake: .* no pull request 77/);
    writeFiles(world.path("github/pulls"), { "3.json": '{"state": "closed"}' });
    expect(await pinned({ pr: 3 })).toMatch(/^Failed: Pull request 3 is closed/);
    writeFiles(world.path("github/pulls"), { "3.json": JSON.stringify({ head: { sha: omega("develop") } }) });
    expect(await pinned({ pr: 3 })).toMatch(/^Failed: .* being pushed to/);
    expect(await pinned({ baseline: "devlop", reason: "Evidence" })).toMatch(/^Mistake: --baseline devlop names no/);
  });
});

describe("a branch on the fork", () => {
  let value: any;
  let published: any;
  let tips: string[];
  const refs = () => [`refs/heads/${published.branch}`, `refs/heads/${published.branch}-baseline`] as const;
  const restore = () => refs().map((ref, index) => world.git("fork", "update-ref", ref, tips[index]!));
  const handedOff = () => pinned({ pr: 2, fork: published.fork, branch: published.branch });
  const rewrite = (change: object, from = value.test_commit) =>
    world.commit(
      "fork",
      refs()[0],
      { "omega_pr_test.yaml": stringify({ ...published.manifest, ...change }) },
      { from },
    );

  beforeAll(async () => {
    value = await pinned({ pr: 2 });
    published = await call(publish, { pin: value, rows: [] });
    tips = refs().map((ref) => world.git("fork", "rev-parse", ref));
  });

  const develop = () => value.base_head;
  test.each<[string, () => unknown]>([
    ["there is no such branch", () => world.git("fork", "update-ref", "-d", refs()[0])],
    ["-baseline beside it", () => world.git("fork", "update-ref", "-d", refs()[1])],
    ["-baseline is not at baseline.commit", () => world.git("fork", "update-ref", refs()[1], develop())],
    ["its tip has no omega_pr_test.yaml", () => world.git("fork", "update-ref", refs()[0], value.test_commit)],
    ["its tip's parent is not test_commit", () => rewrite({}, tips[0])],
    ["does not contain pr_head", () => rewrite({ test_commit: develop() }, develop())],
    ["does not contain base_head", () => rewrite({ base_head: "f".repeat(40) })],
    ["its manifest is that of omega-pr-test/3-", () => rewrite({ pull_request: 3 })],
    ["larger than 1 MiB", () => rewrite({ notes: "x".repeat(2 ** 20) })],
    [
      "its baseline is not the Omega that Polaris pins",
      () => {
        rewrite({ baseline: { ...published.manifest.baseline, commit: develop() } });
        world.git("fork", "update-ref", refs()[1], develop());
      },
    ],
  ])("is refused if %s", async (problem, spoil) => {
    spoil();
    const answer = await handedOff();
    restore();
    expect(answer).toContain(problem);
  });

  test("that is out of reach is taken as last read, but only for the same manifest", async () => {
    expect(await handedOff()).toEqual({ ...value, manifest: published.manifest });
    renameSync(world.bare("fork"), world.path("away"));
    const same = [await call(publish, { pin: value, rows: [] }), notes];
    const other = await call(publish, { pin: value, rows: [], notes: "New", force: true });
    renameSync(world.path("away"), world.bare("fork"));
    expect(same).toEqual([published, [expect.stringContaining("out of reach")]]);
    expect(other).toMatch(/^Failed: Cannot read/);
  });

  test("that is slow is waited for when it has to be pushed to", async () => {
    const bin = scratch();
    const slowGit = `#!/bin/bash\n[[ $* != *ls-remote* ]] || sleep 0.3\nPATH=\${PATH#*:} exec git "$@"\n`;
    writeFileSync(`${bin}/git`, slowGit, { mode: 0o755 });
    const path = process.env.PATH;
    vi.stubEnv("PATH", `${bin}:${path}`).stubEnv("OMEGA_PIPELINE_GIT_TIMEOUT", "0.1");
    const pushed = await call(publish, { pin: value, rows: [], notes: "Slow", force: true });
    vi.stubEnv("PATH", path).stubEnv("OMEGA_PIPELINE_GIT_TIMEOUT", "60");
    expect(pushed).toMatchObject({ manifest: { notes: "Slow" } });
  });

  test("that changes between the reading and the push is not overwritten", async () => {
    let theirs = "";
    const meanwhile = () => {
      theirs = rewrite({ notes: "Theirs" });
    };
    expect(await call(publish, { pin: value, rows: [], notes: "Ours", force: true }, meanwhile)).toContain(
      "stale info",
    );
    expect(world.git("fork", "rev-parse", refs()[0])).toBe(theirs);
  });

  test("that is unsound is replaced only with --force", async () => {
    world.git("fork", "update-ref", refs()[0], develop());
    expect(await call(publish, { pin: value, rows: [] })).toMatch(/^Failed: .* not a sound test branch.* --force/);
    expect(await call(publish, { pin: value, rows: [], force: true })).toEqual(published);
    expect(world.git("fork", "rev-parse", refs()[0])).toBe(tips[0]);
  });
});
