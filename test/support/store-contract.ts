import { createHash, randomBytes, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import type { Store } from "../../graph/index.ts";
import { scratch } from "./command.ts";

export const done = Effect.runPromise;
export const reasonFor = async (call: Effect.Effect<unknown, { reason: string }>) =>
  (await done(Effect.flip(call))).reason;

/** All that a store must keep of a directory, by path. */
export function treeOf(dir: string, below = ""): Record<string, string> {
  const tree: Record<string, string> = {};
  for (const name of fs.readdirSync(join(dir, below))) {
    const path = join(below, name);
    const full = join(dir, path);
    const stats = fs.lstatSync(full);
    if (stats.isDirectory()) Object.assign(tree, { [path]: "directory" }, treeOf(dir, path));
    else if (stats.isSymbolicLink()) tree[path] = `-> ${fs.readlinkSync(full)}`;
    else
      tree[path] = createHash("sha256").update(fs.readFileSync(full)).digest("hex") + (stats.mode & 0o100 ? "+x" : "");
  }
  return tree;
}

/** A directory named `baselines` with one of everything. */
export function variedDirectory() {
  const top = scratch({
    "baselines/gnu/cpl.log": "step\n".repeat(300_000),
    "baselines/gnu/same.log": "step\n".repeat(300_000),
    "baselines/.hidden": "",
    "baselines/run.sh": "#!/bin/sh\n",
    [`baselines/${"long ".repeat(30)}/${"Ω".repeat(70)}`]: "long",
  });
  const dir = join(top, "baselines");
  fs.writeFileSync(join(dir, "noise.nc"), randomBytes(2_200_001));
  fs.chmodSync(join(dir, "run.sh"), 0o755);
  fs.mkdirSync(join(dir, "gnu/empty"));
  fs.symlinkSync("../run.sh", join(dir, "gnu/link"));
  fs.symlinkSync("gnu", join(dir, "latest"));
  fs.linkSync(join(dir, "noise.nc"), join(dir, "twin.nc"));
  return dir;
}

/** Declares the tests that every store passes. `open` may give the same store each time: each test has its own names. */
export function storeContract(open: () => Store | Promise<Store>) {
  async function opened() {
    const store = await open();
    const name = `SMS_Ln5.ne4-${randomUUID().slice(0, 8)}`;
    const save = (text: string, as = name) => done(store.save(as, scratch({ answer: text }), { notes: { text } }));
    const inUse = async (as = name) => {
      const dir = join(scratch(), "fetched");
      await done(store.fetch(as, (await done(store.current(as)))!, dir));
      return fs.readFileSync(join(dir, "answer"), "utf8");
    };
    return { store, name, save, inUse };
  }

  test("a name that was never saved is a miss", async () => {
    const { store, name } = await opened();
    expect(await done(store.current(name))).toBeNull();
    expect(await done(store.versions(name))).toEqual([]);
  });

  test.each([false, true])("a directory and its notes come back whole (incremental: %s)", async (incremental) => {
    const { store, name } = await opened();
    const dir = variedDirectory();
    const notes = { commit: "abc", image: "ghcr.io/a/b@sha256:12", cpu: 'Xeon(R), "Ω" @ 2.0GHz' };
    const moved = { up: 0, down: 0 };
    const version = await done(store.save(name, dir, { notes, incremental }, (bytes) => (moved.up = bytes)));
    expect(version.notes).toEqual(notes);
    expect(await done(store.current(name))).toEqual(version);
    const top = scratch({ "here/stale": "from before" });
    await done(store.fetch(name, version, join(top, "here"), (bytes) => (moved.down = bytes)));
    expect(treeOf(join(top, "here"))).toEqual(treeOf(dir));
    expect(fs.readdirSync(top)).toEqual(["here"]);
    expect(Math.min(moved.up, moved.down)).toBeGreaterThan(2_000_000);
  });

  test("saves in quick succession make a history, which can be rolled back and pruned", async () => {
    const { store, name, save, inUse } = await opened();
    const [first, second, third] = [await save("1"), await save("2"), await save("2")];
    const ids = [first.id, second.id, third.id];
    expect([...new Set(ids)].sort()).toEqual(ids);
    expect(await done(store.versions(name))).toEqual([third, second, first]);
    await done(store.use(name, first));
    expect(await done(store.current(name))).toEqual(first);
    expect(await done(store.versions(name))).toEqual([third, second, first]);
    await done(store.remove(name, third));
    expect(await done(store.versions(name))).toEqual([second, first]);
    expect(await inUse()).toBe("1");
    await save("4");
    expect(await inUse()).toBe("4");
  });

  test("the version in use cannot be removed", async () => {
    const { store, name, save, inUse } = await opened();
    expect(await reasonFor(store.remove(name, await save("1")))).toContain("in use");
    expect(await inUse()).toBe("1");
  });

  test("a version that is gone is neither fetched nor put in use", async () => {
    const { store, name, save, inUse } = await opened();
    const first = await save("1");
    await save("2");
    await done(store.remove(name, first));
    const dir = scratch({ answer: "mine" });
    await reasonFor(store.fetch(name, first, dir));
    await reasonFor(store.use(name, first));
    expect(fs.readFileSync(join(dir, "answer"), "utf8")).toBe("mine");
    expect(await inUse()).toBe("2");
  });

  test("no name is taken for another that it begins", async () => {
    const { store, name, save, inUse } = await opened();
    const version = await save("mine");
    const others = [`${name}-mods`, `${name}-${version.id}`, name.toLowerCase()];
    for (const other of others) {
      expect(await done(store.current(other))).toBeNull();
      await save(other, other);
    }
    expect(await done(store.versions(name))).toEqual([version]);
    expect(await inUse()).toBe("mine");
    for (const other of others) expect(await inUse(other)).toBe(other);
  });

  test("a save that fails changes nothing", async () => {
    const { store, name, save } = await opened();
    const version = await save("1");
    const dir = scratch();
    await reasonFor(store.save(name, join(dir, "absent"), { notes: {} }));
    fs.symlinkSync("../elsewhere", join(dir, "outward"));
    expect(await reasonFor(store.save(name, dir, { notes: {} }))).toContain("outward");
    expect(await done(store.versions(name))).toEqual([version]);
    expect(await done(store.current(name))).toEqual(version);
  });
}
