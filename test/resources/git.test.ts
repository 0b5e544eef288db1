import { execFileSync } from "node:child_process";
import { appendFileSync, rmSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { withoutCredentials } from "../../resources/credentials.ts";
import { type Git, gitLayer } from "../../resources/git.ts";
import { Repository } from "../../resources/git-repository.ts";
import { scratch, writeFiles } from "../support/command.ts";
import { halfAddedWorktree } from "../support/git.ts";

const done = <A, E>(effect: Effect.Effect<A, E, Git>) => Effect.runPromise(Effect.provide(effect, gitLayer));
const failed = <A, E>(effect: Effect.Effect<A, E, Git>) => done(Effect.flip(effect));

const git = (cwd: string, ...args: string[]) =>
  execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.org", ...args], {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd },
    encoding: "utf8",
    stdio: "pipe",
  }).trim();

const lines = (first: string, last: string) => [first, ..."abcdefghijkl", last, ""].join("\n");

let origin: string;
const at: Record<string, string> = {};

function commit(name: string, from: string | null, files: Record<string, string>, remove: string[] = []) {
  git(origin, "checkout", "-q", "-B", name, ...(from ? [from] : []));
  writeFiles(origin, files);
  if (remove.length > 0) git(origin, "rm", "-q", ...remove);
  git(origin, "add", "-A");
  git(origin, "commit", "-qm", name);
  at[name] = git(origin, "rev-parse", "HEAD");
}

function cloneOf(...options: string[]) {
  const dir = scratch();
  git(dir, "clone", "-q", ...options, `file://${origin}`, ".");
  return new Repository(dir);
}

beforeAll(() => {
  origin = scratch();
  git(origin, "init", "-q");
  git(origin, "config", "uploadpack.allowFilter", "true");
  commit("root", null, { "old.c": lines("one", "two"), "ö 'x'.txt": "0\n" });
  commit("renames", "root", { "new.c": lines("ONE", "two"), "ö 'x'.txt": "1\n" }, ["old.c"]);
  commit("edits", "root", { "old.c": lines("one", "TWO") });
  commit("clashes", "root", { "ö 'x'.txt": "2\n" });
  git(origin, "tag", "-am", "a tag", "v1", "edits");
});
beforeEach(() => void vi.stubEnv("HOME", scratch()));
afterEach(() => void vi.unstubAllEnvs());

describe("a merge", () => {
  test("has git merge's tree, and is one commit in every clone whatever the user has configured", async () => {
    const plain = cloneOf();
    const merged = (await done(plain.merge(at.renames!, at.edits!, "Merge"))) as string;
    git(plain.dir, "checkout", "-q", "renames");
    git(plain.dir, "merge", "-q", at.edits!);
    expect(git(plain.dir, "rev-parse", `${merged}^{tree}`, `${merged}^@`)).toBe(
      git(plain.dir, "rev-parse", "HEAD^{tree}", "HEAD^@"),
    );
    expect(git(plain.dir, "for-each-ref", "--points-at", merged)).not.toBe("");

    const quirky = cloneOf("--filter=blob:none", "--no-checkout");
    appendFileSync(
      join(quirky.dir, ".git/config"),
      `[commit]\ngpgSign = true\n[i18n]\ncommitEncoding = latin1\n[merge]\nrenames = false\ndefault = union\n[merge "mine"]\ndriver = true\n`,
    );
    writeFiles(quirky.dir, { ".git/info/attributes": "* merge=mine\n", ".gitattributes": "* merge=mine\n" });
    writeFiles(process.env.HOME!, { ".config/git/attributes": "* merge=mine\n" });
    for (const [name, value] of Object.entries({ TZ: "Asia/Tokyo", GIT_AUTHOR_NAME: "Other", GIT_DIR: origin })) {
      vi.stubEnv(name, value);
    }
    expect(await done(quirky.merge(at.renames!, at.edits!, "Merge"))).toBe(merged);
    expect(await done(quirky.merge(at.renames!, at.clashes!, "Merge"))).toEqual({ conflicts: ["ö 'x'.txt"] });
  });

  test("of a commit that is already there changes nothing", async () => {
    expect(await done(new Repository(origin).merge(at.edits!, at.root!, "Merge"))).toBe(at.edits);
  });
});

test("changes name renamed files, and odd names as they are", async () => {
  expect(await done(new Repository(origin).changes(at.root!, at.renames!))).toEqual([
    { path: "new.c", renamedFrom: "old.c" },
    { path: "ö 'x'.txt", renamedFrom: null },
  ]);
});

test("several commands can create and fill one clone at once, with the user's own git variables", async () => {
  vi.stubEnv("GIT_CONFIG_COUNT", "1");
  vi.stubEnv("GIT_CONFIG_KEY_0", `url.${origin}.insteadOf`);
  vi.stubEnv("GIT_CONFIG_VALUE_0", "alias:");
  const dir = join(scratch(), "deep/clone.git");
  const fill = Effect.tap(Repository.bare(dir), (clone) => clone.fetch("alias:", [at.edits!, at.renames!]));
  const [clone] = await done(Effect.all([fill, fill, fill, fill], { concurrency: "unbounded" }));
  expect(await done(clone.contains(at.edits!, at.root!))).toBe(true);
  expect(await done(clone.contains(at.edits!, at.clashes!))).toBe(false);
  expect(await done(clone.tips("alias:", ["refs/tags/v1"]))).toEqual(new Map([["refs/tags/v1", at.edits]]));
});

test("a fetch waits out another command's lock", async () => {
  const clone = await done(Repository.bare(join(scratch(), "clone.git")));
  const lock = `refs/omega-pipeline/${at.root}.lock`;
  writeFiles(clone.dir, { [lock]: "" });
  setTimeout(() => rmSync(join(clone.dir, lock)), 400);
  await done(clone.fetch(origin, [at.root!]));
  expect(git(clone.dir, "rev-parse", `refs/omega-pipeline/${at.root}`)).toBe(at.root);
});

test("a fetch waits out a worktree that another command is adding", async () => {
  const clone = await done(Repository.bare(join(scratch(), "clone.git")));
  const added = halfAddedWorktree(clone.dir);
  setTimeout(added, 400);
  await done(clone.fetch(origin, [at.root!]));
  expect(git(clone.dir, "rev-parse", `refs/omega-pipeline/${at.root}`)).toBe(at.root);
});

test("a push moves no ref if one of them has changed since it was read", async () => {
  const remote = await done(Repository.bare(join(scratch(), "remote.git")));
  const clone = new Repository(origin);
  await done(clone.push(remote.dir, [{ ref: "refs/heads/a", from: null, to: at.root! }]));
  const error = await failed(
    clone.push(remote.dir, [
      { ref: "refs/heads/a", from: null, to: at.edits! },
      { ref: "refs/heads/b", from: null, to: at.edits! },
    ]),
  );
  expect(error.reason).toContain("stale info");
  expect(git(remote.dir, "for-each-ref", "--format=%(refname) %(objectname)")).toBe(`refs/heads/a ${at.root}`);
});

describe("a remote", () => {
  async function serving(answer: string | null, check: (url: string) => Promise<void>) {
    const sockets: Socket[] = [];
    const server = createServer((socket) => {
      sockets.push(socket.on("error", () => {}).on("data", () => answer && socket.end(answer)));
    });
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    vi.stubEnv("no_proxy", "127.0.0.1");
    await check(`http://s3cret@127.0.0.1:${(server.address() as AddressInfo).port}/x.git`).finally(() => {
      for (const socket of sockets) socket.destroy();
      server.close();
    });
  }

  test("that wants a password gets no prompt, and the error holds no secret", () =>
    serving('HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm="x"\r\nConnection: close\r\n\r\n', async (url) => {
      const error = await failed(new Repository(origin).tips(url, ["refs/heads/a"]));
      expect(error.reason).toMatch(/^Cannot read http:\/\/127\.0\.0\.1:\d+\/x\.git/);
      expect(`${error.reason} ${error.detail}`).toContain("terminal prompts disabled");
      expect(`${error.reason} ${error.detail}`).not.toContain("s3cret");
    }));

  test("that stays silent is given up", () =>
    serving(null, async (url) => {
      expect((await failed(new Repository(origin).tips(url, ["refs/heads/a"], 0.2))).reason).toContain("not answer");
    }));
});

test("a missing git or directory is named", async () => {
  expect((await failed(new Repository("/no/such").text(["status"]))).reason).toContain("no directory /no/such");
  vi.stubEnv("PATH", scratch());
  expect((await failed(new Repository(origin).text(["status"]))).reason).toContain("Install git");
});

test.each([
  ["'https://me:p@ss@github.com/a/b.git/'", "'https://github.com/a/b.git/'"],
  ["HTTPS://token@github.com/a@b", "HTTPS://github.com/a@b"],
  ["ssh://git:pass@host:22/a", "ssh://git@host:22/a"],
  ["ssh://git@host:22/a and git@host:a/b", "ssh://git@host:22/a and git@host:a/b"],
])("%s loses its credentials", (text, clean) => expect(withoutCredentials(text)).toBe(clean));
