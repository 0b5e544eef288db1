import * as fs from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { Header, type HeaderData } from "tar";
import { expect, test } from "vitest";
import { replaceDirectory } from "../../../resources/stores/beside.ts";
import { unpack } from "../../../resources/stores/unpack.ts";
import { scratch } from "../../support/command.ts";
import { treeOf } from "../../support/store-contract.ts";

function archive(entries: HeaderData[]) {
  const blocks = entries.map((entry) => {
    const block = Buffer.alloc(512);
    new Header({ type: "File", size: 0, mode: 0o644, mtime: new Date(0), ...entry }).encode(block);
    return block;
  });
  return Readable.from([gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]))]);
}

const link = (path: string, linkpath: string): HeaderData => ({ type: "SymbolicLink", path, linkpath });
const hardLink = (path: string, linkpath: string): HeaderData => ({ type: "Link", path, linkpath });

const unsound: Record<string, (outside: string) => HeaderData[]> = {
  "a path with ..": () => [{ path: "b/../../../outside/new" }],
  "an absolute path": (outside) => [{ path: `${outside}/new` }],
  "a path beside its title": () => [{ path: "bb/new" }],
  "a link that leaves": () => [link("b/out", "../outside")],
  "an absolute link": (outside) => [link("b/out", outside)],
  "a link that leaves by way of another": () => [link("b/self", "."), link("b/out", "self/..")],
  "a link below a link": () => [link("b/d/up", ".."), link("b/d/up/out", "../..")],
  "a file below a link": (outside) => [link("b/out", outside), { path: "b/out/new" }],
  "a hard link that leaves": () => [hardLink("b/twin", "b/../../../outside/file")],
  "a hard link by way of a link": (outside) => [link("b/out", outside), hardLink("b/twin", "b/out/file")],
  "one file twice": () => [{ path: "b/file" }, { path: "b/file" }],
  "a pipe": () => [{ type: "FIFO", path: "b/pipe" }],
  "a sparse file": () => [{ type: "SparseFile", path: "b/sparse" }],
  "a file that is cut short": () => [{ path: "b/file", size: 5000 }],
};

test.each(Object.keys(unsound))("an archive with %s changes nothing", async (fault) => {
  const top = scratch({ "outside/file": "theirs", "dir/answer": "mine" });
  const before = treeOf(top);
  const entries = [{ path: "b/first" }, ...unsound[fault]!(join(top, "outside"))];
  await expect(replaceDirectory(join(top, "dir"), (fresh) => unpack(archive(entries), "b", fresh))).rejects.toThrow();
  expect(treeOf(top)).toEqual(before);
});

test("a destination that is a link stays one, and inner hard links are kept", async () => {
  const top = scratch({ "real/stale": "" });
  fs.symlinkSync("real", join(top, "dir"));
  const entries = [{ path: "b/file" }, hardLink("b/twin", "b/file")];
  await replaceDirectory(join(top, "dir"), (fresh) => unpack(archive(entries), "b", fresh));
  expect(Object.keys(treeOf(top))).toEqual(["dir", "real", "real/file", "real/twin"]);
});
