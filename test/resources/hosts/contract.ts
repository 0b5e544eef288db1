import { createHash, randomBytes, randomUUID } from "node:crypto";
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Host, transfer } from "../../../graph/index.ts";
import { snapshot } from "../../../graph/model/files.ts";
import { lookNow } from "../../../graph/services/local-files.ts";
import { transportFor } from "../../../resources/hosts/connect.ts";
import { localTransport } from "../../../resources/hosts/local.ts";
import type { Route } from "../../../resources/hosts/route.ts";
import type { Transport } from "../../../resources/hosts/transport.ts";
import { scratch } from "../../support/command.ts";

export const go = Effect.runPromise;
export const failure = <A, E>(effect: Effect.Effect<A, E>) => go(Effect.flip(effect));
export const together = <A, E>(effects: Effect.Effect<A, E>[]) => Effect.all(effects, { concurrency: "unbounded" });

/** Under a new name each time, since a host's failures are remembered by name. */
export const open = (route: Route) => go(transportFor(randomUUID(), route));

const sha256 = (data: string | Buffer) => createHash("sha256").update(data).digest("hex");
const names = ["plain", "a b", `it's "so"`, "two\nlines\n", "$(touch x) `y` \\n", "-n", "*", ".hidden", "größe ☃"];
const local = localTransport("local", process.env);

/** What every transport does alike. The host shares this computer's disk. */
export function contract(connect: () => Promise<Transport>, logMegabytes: number) {
  let host: Transport;
  beforeAll(async () => {
    host = await connect();
  });
  afterAll(() => host.close());
  const bytesOf = async (path: string, from?: number) =>
    Buffer.concat([...(await go(Stream.runCollect(host.stream(path, from))))]);

  test("a script gives its status and both streams, has no input, and leaves no trace on the next", async () => {
    const replies = await go(
      together(
        ["printf 'a\\0b'; printf é >&2; exit 255", "cat; x=1; cd /; set -e; exec >&-", 'false; echo "$x."', "if"].map(
          (script) => host.exec(script),
        ),
      ),
    );
    expect(replies.slice(0, 3)).toEqual([
      { status: 255, stdout: "a\0b", stderr: "é" },
      { status: 0, stdout: "", stderr: "" },
      { status: 0, stdout: ".\n", stderr: "" },
    ]);
    expect(replies[3]!.stderr).toContain("syntax error");
  });

  test("a call that comes after closing fails, and opens no session that would keep the command alive", async () => {
    const [closed, dir] = [await connect(), scratch()];
    closed.close();
    await failure(closed.exec(`touch ${dir}/late`));
    // The next command of the same process gets its own.
    expect((await go(host.exec(`ls ${dir}`))).stdout).toBe("");
  });

  test("any name can be written, read, hashed, examined and listed", async () => {
    const dir = `${scratch()}/new 'dir'\n`;
    const paths = names.map((name) => `${dir}/${name}`);
    await go(together(paths.map((path) => host.write(path, path))));
    expect(paths.map((path) => readFileSync(path, "utf8"))).toEqual(paths);
    expect(await go(together(paths.map(host.read)))).toEqual(paths);
    expect(await go(together(paths.map(host.hash)))).toEqual(paths.map(sha256));
    expect(await go(host.list(dir))).toEqual(names.toSorted());
    utimesSync(paths[0]!, 1, 1.5);
    const mixed = [dir, ...paths.flatMap((path) => [path, `${path}.missing`])];
    expect(await go(together(mixed.map(host.stat)))).toEqual(await go(together(mixed.map(local.stat))));
    expect((await bytesOf(paths[3]!)).toString()).toBe(paths[3]);
  });

  test("any text survives, short or long", async () => {
    const path = `${scratch()}/text`;
    const long = "exit 'é\\\n".repeat(250_000);
    for (const text of ["", "\n\n", " -e \\c %s\r\n", "a\0b", "\x01\x7f\ufeff", "x".repeat(16_384), long]) {
      await go(host.write(path, text));
      expect(sha256(readFileSync(path))).toBe(sha256(text));
      expect(sha256((await go(host.read(path)))!)).toBe(sha256(text));
    }
  });

  test("a missing file is null, and other errors are failures that leave the session sound", async () => {
    const dir = scratch({ file: "x", "sub/file": "x" });
    symlinkSync("nowhere", `${dir}/dangling`);
    symlinkSync("loop", `${dir}/loop`);
    for (const path of [`${dir}/none`, `${dir}/file/below`, `${dir}/dangling`]) {
      const looks = [host.stat(path), host.read(path), host.hash(path), host.list(path)];
      expect(await go(together<unknown, unknown>(looks))).toEqual([null, null, null, []]);
    }
    const wrong: Effect.Effect<unknown, { _tag: string }>[] = [
      host.read(dir),
      host.hash(dir),
      host.stat(`${dir}/loop`),
      host.read(`${dir}/loop`),
      host.write(`${dir}/sub`, "x"),
      host.write(`${dir}/file/below`, "x"),
      host.write(`${dir}/file/below`, `touch ${dir}/ran\n`.repeat(5000)),
      Stream.runDrain(host.stream(`${dir}/none`)),
    ];
    for (const effect of wrong) expect((await failure(effect))._tag).toBe("Failed");
    expect((await go(host.exec("echo fine"))).stdout).toBe("fine\n");
    expect(readdirSync(dir)).not.toContain("ran");
  });

  test("a listing follows links, but not in circles, and stops at its depth", async () => {
    const dir = scratch({ "top/a": "", "top/sub/b": "", "top/sub/deep/c": "", "other/d": "" });
    const links = { "to-dir": "../other", "to-file": "a", "sub/up": "..", dangling: "nowhere" };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, `${dir}/top/${name}`);
    expect(await go(host.list(`${dir}/top`))).toEqual(["a", "sub/b", "sub/deep/c", "to-dir/d", "to-file"]);
    expect(await go(host.list(`${dir}/top`, 2))).toEqual(["a", "sub/b", "to-dir/d", "to-file"]);
    expect(await go(host.list(`${dir}/top`, 1))).toEqual(["a", "to-file"]);
    expect(await go(host.list(`${dir}/top/a`))).toEqual([]);
  });

  describe.each(["to", "from", "within"])("a transfer %s the host", (way) => {
    const asHost = (transport: Transport) => transport as unknown as Host;
    const copy = (from: string, to: string, files = contentsIn(from)) =>
      transfer(
        { host: asHost(way === "to" ? local : host), dir: from },
        { host: asHost(way === "from" ? local : host), dir: to },
        files,
      );
    const contentsIn = (dir: string) => ({ ...lookNow(snapshot(dir, ["."], "outputs")).contents });

    test("carries any name, link, empty directory and executable bit, and large files", async () => {
      const long = `${"d".repeat(120)}/${"f".repeat(200)}`;
      const from = scratch(Object.fromEntries([...names, "cr\r", long].map((name) => [`in ${name}/${name}`, name])));
      writeFileSync(Buffer.from(`${from}/caf\xe9`, "latin1"), "", { mode: 0o755 });
      writeFileSync(Buffer.from(`${from}/in plain/large\xff`, "latin1"), randomBytes(17 << 20), { mode: 0o755 });
      symlinkSync(`../${long}`, `${from}/link`);
      mkdirSync(`${from}/empty/too`, { recursive: true });
      const to = scratch({ "in plain/plain": "old" });
      await go(copy(from, to));
      expect(contentsIn(to)).toEqual(contentsIn(from));
      expect(readdirSync(to)).not.toContain(".omega-pipeline");
      expect(statSync(`${to}/in plain/plain`).mtimeMs).toBeGreaterThanOrEqual(statSync(`${from}/empty`).mtimeMs);
    });

    test("lands nothing that has changed or would go through a link, and fails only that request", async () => {
      const from = scratch({ good: "1", changed: "2", "sub/file": "3", replaces: "4" });
      const [to, elsewhere, files] = [scratch(), scratch(), contentsIn(from)];
      writeFileSync(`${from}/changed`, "5");
      for (const name of ["sub", "replaces"]) symlinkSync(elsewhere, `${to}/${name}`);
      const each = ["good", "replaces", "changed", "sub/file", "../good"].map((path) =>
        Effect.match(copy(from, to, { [path]: files[path] ?? files.good! }), {
          onFailure: ({ reason }) => reason,
          onSuccess: () => "copied",
        }),
      );
      const expected = [
        "copied",
        "copied",
        "changed before it could be copied",
        "sub is a link",
        "does not lie within",
      ];
      expect(await go(together(each))).toEqual(expected.map((text) => expect.stringContaining(text)));
      expect(contentsIn(to)).toEqual({ good: files.good, replaces: files.replaces, sub: `link:${elsewhere}` });
      expect(readdirSync(elsewhere)).toEqual([]);
    });
  });

  test(`a binary log of ${logMegabytes} MB streams whole, or from any offset`, async () => {
    const path = `${scratch()}/log`;
    const log = randomBytes(logMegabytes * 2 ** 20);
    writeFileSync(path, log);
    expect((await bytesOf(path)).equals(log)).toBe(true);
    for (const last of [3 * 2 ** 20 + 1, 2 ** 21, 7, 0, -5]) {
      expect((await bytesOf(path, log.length - last)).equals(log.subarray(log.length - last))).toBe(true);
    }
    expect(await go(host.hash(path))).toBe(sha256(log));
    rmSync(path);
  });
}
