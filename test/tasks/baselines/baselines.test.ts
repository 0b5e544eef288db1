import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { made, run, scratch, writeFiles } from "../../support/command.ts";

const onMaster = { GITHUB_REF: "refs/heads/master", GITHUB_SHA: "c0ffee" };

function world(files: Record<string, string> = {}) {
  const cwd = scratch(files);
  for (const store of ["a", "b", "empty"]) mkdirSync(join(cwd, store));
  const call = (words: string, env: Record<string, string> = onMaster, stores = ["a"]) =>
    run([...words.split(" "), "--json", ...stores.flatMap((store) => ["--store", `file://${cwd}/${store}`])], {
      cwd,
      env: { GIT_CEILING_DIRECTORIES: join(cwd, ".."), ...env },
    });
  const baseline = async (words: string, env?: Record<string, string>, stores?: string[]) => {
    const ended = await call(`baseline ${words}`, env, stores);
    return { ...ended, json: JSON.parse(ended.stdout || "null") };
  };
  return {
    cwd,
    baseline,
    make: async (words: string, env?: Record<string, string>) => made(await call(`make ${words}`, env)),
    read: (path: string) => readFileSync(join(cwd, path), "utf8"),
    has: (path: string) => existsSync(join(cwd, path)),
    saved: () => readdirSync(join(cwd, "a")),
    aside: () => readdirSync(cwd).filter((name) => name.includes("set-aside")),
  };
}

test("a baseline is blessed to two stores, fetched, rolled back and pruned", async () => {
  const { cwd, baseline, read, aside } = world({ "out/x": "one", "out/sub/y": "y" });
  const both = ["a", "b"];
  const first = await baseline("bless t out --bless --image sha256:aa", onMaster, both);
  expect(first.json.notes).toMatchObject({
    commit: "c0ffee",
    image: "sha256:aa",
    cores: expect.stringMatching(/^\d+$/),
  });

  const fetched = await baseline("fetch t base --image sha256:bb", {}, ["empty", "b"]);
  expect(fetched.stderr).toMatch(/warning: .*sha256:aa.*sha256:bb/);
  expect(readdirSync(join(cwd, "base"))).toEqual(["sub", "x"]);
  const { ino } = statSync(join(cwd, "base/x"));
  writeFiles(cwd, { "base/x": "one" });
  expect((await baseline("fetch t base --image img@sha256:aa")).stderr).not.toMatch(/fetching|warning/);
  expect(statSync(join(cwd, "base/x")).ino).toBe(ino);

  writeFiles(cwd, { "out/x": "two" });
  await baseline("bless t out --bless", onMaster, both);
  await baseline("fetch t base");
  expect([read("base/x"), aside()]).toEqual(["two", []]);

  expect((await baseline("rollback t --bless", onMaster, both)).json.changed).toHaveLength(2);
  expect((await baseline(`rollback t --to ${first.json.saved[0].version.replace(/-\w+$/, "")}`)).json.changed).toEqual(
    [],
  );
  await baseline("prune t --keep 0 --bless");
  const { versions } = (await baseline("log t", {}, both)).json;
  expect(versions.map(({ current }: any) => current)).toEqual([true, false, true]);

  writeFiles(cwd, { "base/x": "own" });
  expect((await baseline("fetch t base")).stderr).toContain(aside()[0]);
  expect([read("base/x"), read(`${aside()[0]}/x`)]).toEqual(["one", "own"]);
});

test("no baseline fails, or on request warns and leaves nothing to compare with", async () => {
  const { baseline, has, read, aside } = world({ "base/x": "stale", "out/x": "one", broken: "a file" });
  expect(await baseline("fetch t base")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("--if-missing warn"),
  });
  expect(read("base/x")).toBe("stale");
  expect((await baseline("fetch t base --if-missing ignore")).status).toBe(2);
  const missed = await baseline("fetch t base --if-missing warn", { GITHUB_ACTIONS: "true" });
  expect([missed.status, missed.json.found, has("base")]).toEqual([0, false, false]);
  expect(missed.stderr).toMatch(/^::warning::not compared/m);
  expect(read(`${aside()[0]}/x`)).toBe("stale");

  await baseline("bless t out --bless");
  expect((await baseline("bless t out --bless", onMaster, ["a", "broken"])).status).toBe(1);
  expect((await baseline("fetch t .")).status).toBe(2);
  expect((await baseline("fetch  base")).json.error).toContain("name is empty");
});

test("the task kind fails on a missing baseline unless it is told to warn", async () => {
  const { make } = world({
    "pipeline.yaml": `version: 1
targets:
  strict: { uses: baseline.fetch, with: { name: t, dir: one } }
  lax: { uses: baseline.fetch, with: { name: t, dir: two, if-missing: warn } }
`,
  });
  expect((await make("strict lax")).states).toEqual({ strict: "failed", lax: "built" });
});

test("an outage falls back to the next store, but is no miss and brings no version known to be older", async () => {
  const { cwd, baseline, read } = world({ "out/x": "one" });
  await baseline("bless t out --bless", onMaster, ["a", "b"]);
  const fallen = await baseline("fetch t base", {}, ["down", "b"]);
  expect([fallen.status, read("base/x")]).toEqual([0, "one"]);
  expect(fallen.json.warnings).toEqual([expect.stringMatching(/\/down.*Falling back to t .*\/b, which may be/)]);
  for (const stores of [
    ["down", "empty"],
    ["empty", "down"],
  ]) {
    expect((await baseline("fetch t base --if-missing warn", {}, stores)).status).toBe(1);
  }

  writeFiles(cwd, { "out/x": "two" });
  await baseline("bless t out --bless");
  await baseline("fetch t base");
  expect((await baseline("fetch t base", {}, ["down", "b"])).json.error).toContain("only an older t");
  expect(read("base/x")).toBe("two");
});

test("a download that fails is taken from another store only if that has the same files", async () => {
  const { cwd, baseline, read } = world({ "out/x": "one" });
  const blessAndLose = async (stores: string[]) => {
    const { version } = (await baseline("bless t out --bless", onMaster, stores)).json.saved[0];
    rmSync(join(cwd, `a/t/${version}/content.tar.gz`));
    return baseline("fetch t base", {}, ["a", "b"]);
  };
  expect((await blessAndLose(["a", "b"])).stderr).toContain("which has the same files");
  writeFiles(cwd, { "out/x": "two" });
  expect([(await blessAndLose(["a"])).status, read("base/x")]).toEqual([1, "one"]);
});

test("the last copy of a baseline that has expired is kept", async () => {
  const { baseline, read, aside } = world({ "out/x": "one" });
  await baseline("bless t out --bless");
  await baseline("fetch t base");
  await baseline("fetch t base --if-missing warn", {}, ["empty"]);
  expect(read(`${aside()[0]}/x`)).toBe("one");
});

test("a damaged description fails a fetch, and a bless replaces it", async () => {
  const { cwd, baseline, read } = world({ "out/x": "one" });
  const { version } = (await baseline("bless t out --bless")).json.saved[0];
  writeFiles(cwd, { [`a/t/${version}/version.json`]: "{" });
  expect((await baseline("fetch t base")).json.error).toMatch(/version.json is damaged.*Save it again/);
  await baseline("bless t out --bless");
  expect((await baseline("prune t --keep 1 --bless")).json.changed).toMatchObject([{ version }]);
  await baseline("fetch t base");
  expect(read("base/x")).toBe("one");
});

test("a bless needs its flag, the default branch and some files", async () => {
  const { cwd, baseline, saved } = world({ "out/x": "one" });
  const refusal = async (words: string, env?: Record<string, string>) => {
    const { status, json } = await baseline(words, env);
    return `${status} ${json.error ?? json.action}`;
  };
  expect(await refusal("bless t out")).toMatch(/^3 save .*out as t in file:/);
  expect(await refusal("bless t none --bless")).toMatch(/^1 .*holds no files/);
  const target = { ...onMaster, GITHUB_EVENT_NAME: "pull_request_target" };
  expect(await refusal("bless t out --bless", target)).toMatch(/^1 .*pull_request_target/);
  expect(await refusal("prune t --keep 1 --bless", {})).toMatch(/^1 .*not a git checkout/);
  const git = (words: string) => `${execFileSync("git", words.split(" "), { cwd })}`.trim();
  git("init -q -b trunk");
  git("-c user.name=t -c user.email=t@example.org commit -q --allow-empty -m first");
  expect(await refusal("bless t out --bless", {})).toMatch(/^1 .*is on trunk/);
  expect(await refusal("bless t out --bless", onMaster)).toMatch(/^1 .*is on trunk/);
  expect(await refusal("bless t . --bless --branch trunk", {})).toMatch(/^2 .*holds a git checkout/);
  expect(saved()).toEqual([]);
  expect((await baseline("bless t out --bless --branch trunk", {})).json.notes.commit).toBe(git("rev-parse HEAD"));
});

test("a pipeline refuses before the test runs, and blesses only a pass", async () => {
  const { make, has, saved } = world({
    "pipeline.yaml": `version: 1
params: { passes: { type: boolean } }
targets:
  guard: { uses: baseline.guard }
  test: { needs: [guard], run: "mkdir -p out; echo 1 >out/x" }
  bless: { uses: baseline.bless, needs: [test], with: { name: t, dir: out, passed: "\${{ params.passes }}" } }
  crash: { run: exit 1 }
  anyway: { uses: baseline.bless, wants: [crash], with: { name: t, dir: out, passed: true } }
  fetch: { uses: baseline.fetch, needs: [bless], with: { name: t, dir: base } }
`,
  });
  const onBranch = await make("bless --bless --passes", { GITHUB_REF: "refs/heads/work" });
  expect([onBranch.states.guard, has("out")]).toEqual(["failed", false]);
  expect((await make("bless --bless")).targets.bless?.reason).toContain("did not pass");
  expect((await make("anyway --bless")).targets.anyway?.reason).toContain("crash did not pass");
  expect(saved()).toEqual([]);
  expect((await make("fetch --bless --passes")).targets.fetch?.value).toMatchObject({ found: true });
});

test("inputdata is saved when changed, but not after a failed test, and restored around local files", async () => {
  const { cwd, make, baseline, read } = world({
    "data/mesh": "1",
    "data/table": "1",
    "pipeline.yaml": `version: 1
targets:
  restore: { uses: inputdata.restore, with: { name: i, dir: data } }
  test: { needs: [restore], always: true, run: test ! -e broken }
  save: { uses: inputdata.save, needs: [restore], wants: [test], with: { name: i, dir: data } }
`,
  });
  const saved = async (words: string, env?: Record<string, string>) =>
    (await make(words, env)).targets.save?.value.saved;
  expect(await saved("save --upload", { GITHUB_REF: "refs/pull/1/merge" })).toEqual([]);
  writeFiles(cwd, { broken: "" });
  expect((await make("save --upload")).targets.save?.value).toEqual({
    saved: [],
    summary: expect.stringContaining("test did not end well"),
  });
  rmSync(join(cwd, "broken"));
  expect((await make("save")).states.save).toBe("withheld");
  expect(await saved("save --upload")).toHaveLength(1);
  expect(await saved("save")).toEqual([]);

  rmSync(join(cwd, "data/mesh"));
  writeFiles(cwd, { "data/table": "2" });
  const second = await saved("save --upload");
  expect([read("data/mesh"), read("data/table")]).toEqual(["1", "2"]);
  expect((await baseline("log i")).json.versions).toMatchObject([...second]);
});

test("a rollback passes over a version that was itself rolled back", async () => {
  const { cwd, baseline, read } = world();
  for (const step of ["good", "bad", "rollback", "new", "rollback"]) {
    writeFiles(cwd, { "out/x": step });
    await baseline(step === "rollback" ? "rollback t --bless" : "bless t out --bless");
  }
  await baseline("fetch t base");
  expect(read("base/x")).toBe("good");
});

test("a fetch does not replace its own store, however the address is written", async () => {
  const { cwd, baseline, aside } = world({ "out/x": "one" });
  await baseline("bless t out --bless");
  const ended = await baseline(`fetch t a --store file://localhost${cwd}/a`, {}, []);
  expect([ended.status, aside()]).toEqual([2, []]);
});
