import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ociStore } from "../../resources/stores/oci.ts";
import { run, scratch, writeFiles } from "../support/command.ts";
import { killedAfter } from "../support/killed.ts";
import { done, reasonFor, storeContract, treeOf, variedDirectory } from "../support/store-contract.ts";
import { startRegistry } from "./support/registry.ts";

let registry: Awaited<ReturnType<typeof startRegistry>>;
beforeAll(async () => {
  registry = await startRegistry();
});
afterAll(() => registry.stop());

const at = (tag: string) => `${registry.host}/e3sm/baselines:${tag}`;
const open = () => ociStore(`oci://${registry.host}/E3SM/baselines`, { DOCKER_CONFIG: scratch() });

async function fetched(name: string) {
  const dir = join(scratch(), "fetched");
  await done(open().fetch(name, (await done(open().current(name)))!, dir));
  return treeOf(dir);
}

storeContract(open);

test.each([false, true])("oras pulls what we push, by either tag (incremental: %s)", async (incremental) => {
  const dir = variedDirectory();
  const { id } = await done(open().save("ours", dir, { notes: { commit: "abc" }, incremental }));
  for (const tag of ["ours", `ours-${id}`]) {
    const out = scratch();
    await registry.oras(out, "pull", at(tag));
    expect(fs.readdirSync(out)).toEqual(["baselines"]);
    expect(treeOf(join(out, "baselines"))).toEqual(treeOf(dir));
  }
});

test.each(["baselines", "deep/er", "./dotted/", "."])("we fetch what oras pushes as %s", async (title) => {
  const top = join(scratch(), "top");
  fs.mkdirSync(join(top, title, ".."), { recursive: true });
  fs.renameSync(variedDirectory(), join(top, title));
  await registry.oras(top, "push", at("theirs"), title);
  expect(await done(open().versions("theirs"))).toEqual([{ id: expect.stringMatching(/^2\d{7}-/), notes: {} }]);
  expect(await fetched("theirs")).toEqual(treeOf(join(top, title)));
});

test("files and directories that oras pushes together lie side by side", async () => {
  const top = scratch({ "a/x": "1", "b/y": "2", z: "3" });
  await registry.oras(top, "push", at("several"), "a", "b", "z");
  expect(await fetched("several")).toEqual(treeOf(top));
});

test("what oras pushed stays in the history, and is not pruned while another tag names it", async () => {
  const store = open();
  const top = scratch({ "b/answer": "theirs" });
  await registry.oras(top, "push", at("taken-over,release"), "b");
  const theirs = (await done(store.current("taken-over")))!;
  const ours = await done(store.save("taken-over", scratch({ answer: "ours" }), { notes: {} }));
  expect(await done(store.versions("taken-over"))).toEqual([ours, theirs]);
  expect(await reasonFor(store.remove("taken-over", theirs))).toContain("in use as release");
  await done(store.use("taken-over", theirs));
  expect(await fetched("taken-over")).toEqual(treeOf(join(top, "b")));
});

test("an incremental save uploads only what changed", async () => {
  const uploads = () => fs.readFileSync(registry.log, "utf8").match(/"PATCH \/v2/g)?.length ?? 0;
  const dir = variedDirectory();
  await done(open().save("inputdata", dir, { notes: {}, incremental: true }));
  const before = uploads();
  writeFiles(dir, { "gnu/new.nc": "new" });
  fs.utimesSync(join(dir, "run.sh"), 5, 5);
  await done(open().save("inputdata", dir, { notes: {}, incremental: true }));
  expect(uploads() - before).toBe(1);
  expect(await fetched("inputdata")).toEqual(treeOf(dir));
});

test("a blob that rots in the registry is not put in place", async () => {
  const version = await done(open().save("rots", scratch({ answer: "sound" }), { notes: {}, incremental: true }));
  const hash = treeOf(scratch({ answer: "sound" })).answer!;
  fs.writeFileSync(join(registry.storage, "docker/registry/v2/blobs/sha256", hash.slice(0, 2), hash, "data"), "wrong");
  const dir = scratch({ answer: "mine" });
  expect(await reasonFor(open().fetch("rots", version, dir))).toContain("damaged");
  expect(fs.readFileSync(join(dir, "answer"), "utf8")).toBe("mine");
});

test.each(["file", "oci"])(
  "%s: a killed bless or fetch leaves the earlier baseline, and the next clears up",
  async (kind) => {
    const size = 40_000_000;
    const cwd = scratch({ "first/answer": "1", "second/answer": "2" });
    fs.mkdirSync(join(cwd, "store"));
    fs.writeFileSync(join(cwd, "second/big"), randomBytes(size));
    const store = kind === "oci" ? `oci://${registry.host}/killed` : `file://${cwd}/store`;
    const options = { cwd, env: { GITHUB_REF: "refs/heads/main" } };
    const argv = (words: string) => ["baseline", ...words.split(" "), "--store", store];
    const baseline = async (words: string) => expect(await run(argv(words), options)).toMatchObject({ status: 0 });
    const partial = (top: string, pattern: RegExp) =>
      fs.readdirSync(top, { recursive: true, encoding: "utf8" }).filter((path) => pattern.test(path));
    async function kill(words: string, top: string, underWay: RegExp) {
      // A bless hashes the files before it hashes their archive.
      const env = { ...options.env, ...killedAfter(size * (words.startsWith("bless") ? 1.75 : 0.75)) };
      expect((await run(argv(words), { cwd, env })).status).toBeNull();
      expect(partial(top, underWay)).toHaveLength(1);
    }
    const here = () => treeOf(join(cwd, "here"));

    await baseline("bless b first --bless");
    if (kind === "oci") await kill("bless b second --bless", registry.storage, /killed\/_uploads\/.*\/data/);
    else await kill("bless b second --bless", cwd, /partial.*content/);
    await baseline("fetch b here");
    expect(here()).toEqual(treeOf(join(cwd, "first")));
    await baseline("bless b second --bless");
    await kill("fetch b here", cwd, /partial.*big/);
    expect(here()).toEqual(treeOf(join(cwd, "first")));
    await baseline("fetch b here");
    expect(here()).toEqual(treeOf(join(cwd, "second")));
    expect(partial(cwd, /partial/)).toEqual([]);
  },
);
