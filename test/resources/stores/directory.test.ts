import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { directoryStore } from "../../../resources/stores/directory.ts";
import { scratch } from "../../support/command.ts";
import { done, reasonFor, storeContract, treeOf } from "../../support/store-contract.ts";

storeContract(() => directoryStore(`file://${scratch()}`));

async function saved() {
  const top = scratch({ "dir/answer": "1" });
  fs.mkdirSync(join(top, "store"));
  const store = directoryStore(`file://${top}/store`);
  return { top, store, version: await done(store.save("b", join(top, "dir"), { notes: {} })) };
}

test("an archive that is not the one saved is not put in place", async () => {
  const { top, store, version } = await saved();
  const other = await done(store.save("b", scratch({ answer: "2" }), { notes: {} }));
  const archiveOf = (id: string) => join(top, "store/b", id, "content.tar.gz");
  fs.copyFileSync(archiveOf(other.id), archiveOf(version.id));
  const before = treeOf(top);
  expect(await reasonFor(store.fetch("b", version, join(top, "dir")))).toContain("damaged");
  expect(treeOf(top)).toEqual(before);
});

test("a store that has lost the version in use fails, and is no miss", async () => {
  const { top, store, version } = await saved();
  fs.rmSync(join(top, "store/b", version.id), { recursive: true });
  const current = (await done(store.current("b")))!;
  expect(await reasonFor(store.fetch("b", current, join(top, "dir")))).toContain(version.id);
});

test("a fetch does not replace the directory that holds the store", async () => {
  const { top, store, version } = await saved();
  expect(await reasonFor(store.fetch("b", version, top))).toContain("overlap");
});

test("a relative path is refused", () => expect(() => directoryStore("file://store")).toThrow("absolute path"));

test("a directory that is not there fails, and is no miss", async () => {
  expect(await reasonFor(directoryStore(`file://${scratch()}/unmounted`).current("b"))).toContain("mkdir");
});
