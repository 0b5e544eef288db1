import { createHash, randomBytes, randomUUID } from "node:crypto";
import { readdirSync, readFileSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { afterAll, beforeAll, expect, test } from "vitest";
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
