import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { actionsStore } from "../../../resources/stores/actions.ts";
import { actionsCache } from "../../support/actions.ts";
import { scratch } from "../../support/command.ts";
import { done, reasonFor, storeContract } from "../../support/store-contract.ts";

let cache: Awaited<ReturnType<typeof actionsCache>>;
const runWith = (env: Record<string, string>) => {
  for (const [name, value] of Object.entries({ GH_TOKEN: "", ...env })) vi.stubEnv(name, value);
};
beforeEach(async () => {
  cache = await actionsCache();
  runWith(cache.env());
});
afterEach(() => {
  cache.close();
  vi.unstubAllEnvs();
});

const store = () => actionsStore("actions://");
const saving = (text: string) => store().save("b", scratch({ file: text }), { notes: { text } });
const pull = "refs/pull/7/merge";

storeContract(store);

test("a pull request gets the default branch's version, whatever its own ref holds, and cannot save", async () => {
  const first = await done(saving("first"));
  const second = await done(saving("second"));
  cache.entries = cache.entries.map((entry) =>
    entry.key.includes(`/${second.id}/`) ? { ...entry, ref: pull } : entry,
  );
  runWith(cache.env({ ref: pull }));
  expect(await done(store().current("b"))).toEqual(first);
  expect(await reasonFor(saving("third"))).toContain("refs/heads/master");
  expect(await reasonFor(store().remove("b", first))).toContain("refs/heads/master");
  expect(cache.entries).toHaveLength(4);
});

test("an entry that hides ours, or a damaged one, is refused", async () => {
  const old = await done(saving("old"));
  const version = await done(saving("new"));
  const [oldFiles, oldRecord, files, record] = cache.entries;
  const dir = scratch({ file: "mine" });
  cache.add(pull, files!.key, files!.version, oldFiles!.bytes);
  runWith(cache.env({ ref: pull }));
  expect(await reasonFor(store().fetch("b", version, dir))).toContain("digest");
  expect(readFileSync(join(dir, "file"), "utf8")).toBe("mine");
  record!.bytes = oldRecord!.bytes;
  expect(await reasonFor(store().current("b"))).toContain("digest");
  await done(store().fetch("b", old, dir));
  expect(readFileSync(join(dir, "file"), "utf8")).toBe("old");
});

test("asking for the version in use reads only its record, and an expired one is not replaced by an older", async () => {
  await done(saving("old"));
  const version = await done(saving("new"));
  cache.served = 0;
  await done(store().current("b"));
  expect(cache.served).toBe(cache.entries.at(-1)!.bytes!.length);
  cache.evict(new RegExp(`files/${version.id}/`));
  expect(await done(store().current("b"))).toBeNull();
  expect(await reasonFor(store().use("b", version))).toContain("no longer");
});

test("the list is read past its first page", async () => {
  const version = await done(saving("x"));
  for (let n = 0; n < 120; n++) cache.add("refs/heads/master", `omega-pipeline/1/b/files/${n}/`, "v", Buffer.from("x"));
  expect(await done(store().versions("b"))).toEqual([version]);
});

test.each([
  ["no runtime token", () => runWith({ ACTIONS_RUNTIME_TOKEN: "" }), "`run:` steps"],
  ["a mode", () => runWith({ ACTIONS_CACHE_MODE: "none" }), "ACTIONS_CACHE_MODE"],
  ["an old server", () => runWith({ ACTIONS_CACHE_SERVICE_V2: "" }), "oci://"],
  ["a wrong token", () => runWith({ ACTIONS_RUNTIME_TOKEN: "stale" }), "401"],
  ["a rate limit", () => (cache.faults.service = 429), "429"],
  ["a refusing blob host", () => (cache.faults.blobs = 403), "403"],
  ["a hidden repository", () => (cache.faults.rest = 404), "actions: read"],
  ["an unreachable API", () => (cache.faults.rest = "drop"), "Cannot reach GitHub"],
])("%s is a failure and no miss", async (_, spoil, words) => {
  await done(saving("x"));
  spoil();
  for (const text of [await reasonFor(store().current("b")), await reasonFor(saving("y"))]) {
    expect(text).toContain(words);
    expect(text).not.toMatch(/sig=|runtime-|ghs_/);
  }
});

test("a refused save or deletion fails, and leaves the version in use", async () => {
  const old = await done(saving("w"));
  const version = await done(saving("x"));
  cache.faults.finalize = 400;
  expect(await reasonFor(saving("y"))).toContain("400");
  cache.faults = {};
  runWith(cache.env({ denied: "write" }));
  expect(await reasonFor(saving("y"))).toContain("cache write denied");
  cache.mayDelete = false;
  expect(await reasonFor(store().remove("b", old))).toContain("actions: write");
  expect(await done(store().current("b"))).toEqual(version);
  runWith(cache.env());
  expect(await done(saving("z"))).toEqual(await done(store().current("b")));
});
