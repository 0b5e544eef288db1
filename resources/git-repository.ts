// Reads, fetches, merges and pushes commits in a clone, without a checkout.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import { Failed, messageOf } from "../graph/index.ts";
import { withoutCredentials } from "./credentials.ts";
import { Git, type GitOptions } from "./git.ts";

export type InGit<A> = Effect.Effect<A, Failed, Git>;

export interface RefUpdate {
  readonly ref: string;
  /** What the remote must hold now; null for no such ref. */
  readonly from: string | null;
  readonly to: string;
}

export interface Change {
  readonly path: string;
  readonly renamedFrom: string | null;
}

const identity = "omega-pipeline <omega-pipeline@invalid>";

/** Git's defaults, spelled out so that the user's settings cannot change a merge. */
const mergeSettings = {
  "core.attributesFile": "/dev/null",
  "diff.algorithm": "histogram",
  "merge.default": "text",
  "merge.directoryRenames": "conflict",
  "merge.renameLimit": "7000",
  "merge.renames": "true",
  "merge.renormalize": "false",
};

/** The ref that protects a commit from `git gc`. It is named after the commit, so no other command ever moves it. */
const keepRef = (commit: string): string => `refs/omega-pipeline/${commit}`;

const fields = (text: string): string[] => text.split("\0").slice(0, -1);

const onDisk = <A>(work: () => A): Effect.Effect<A, Failed> =>
  Effect.try({ try: work, catch: (error) => new Failed({ reason: messageOf(error) }) });

const withTempDir = <A>(prefix: string, use: (dir: string) => InGit<A>): InGit<A> =>
  Effect.acquireUseRelease(
    onDisk(() => {
      mkdirSync(dirname(prefix), { recursive: true });
      return mkdtempSync(prefix);
    }),
    use,
    (dir) => Effect.sync(() => rmSync(dir, { recursive: true, force: true })),
  );

/**
 * A clone, of which only the objects and `refs/omega-pipeline/` are ever written. Commits are full hashes, and none
 * that is fetched or made here is lost to `git gc`.
 */
export class Repository {
  readonly dir: string;

  constructor(dir: string) {
    this.dir = dir;
  }

  /** Opens the bare repository at `dir`, and creates it if it is missing. Several commands may do so at once. */
  static bare(dir: string): InGit<Repository> {
    if (existsSync(dir)) return Effect.succeed(new Repository(dir));
    return withTempDir(`${dir}.`, (fresh) =>
      new Repository(fresh).text(["init", "--bare"]).pipe(
        Effect.andThen(onDisk(() => renameSync(fresh, dir))),
        Effect.catchIf(
          () => existsSync(dir),
          () => Effect.void,
        ),
        Effect.as(new Repository(dir)),
      ),
    );
  }

  private run(args: readonly string[], options?: GitOptions) {
    return Effect.flatMap(Git, (git) => git.run(this.dir, args, options));
  }

  /** Runs git here, and gives its standard output without the last newline. */
  text(args: readonly string[], options?: GitOptions): InGit<string> {
    return Effect.map(this.run(args, options), ({ stdout }) => stdout.replace(/\n$/, ""));
  }

  /** The commit at each of these full ref names that a remote has. */
  tips(url: string, refs: readonly string[], seconds = 60): InGit<ReadonlyMap<string, string>> {
    const heads = refs.every((ref) => ref.startsWith("refs/heads/")) ? ["--heads"] : [];
    // Git's transport helper gets a time limit of its own, in case this process is killed before it can end git.
    const env = { GIT_HTTP_LOW_SPEED_LIMIT: "1", GIT_HTTP_LOW_SPEED_TIME: `${Math.ceil(seconds) + 1}` };
    return this.text(["ls-remote", ...heads, "--", url, ...refs.flatMap((ref) => [ref, `${ref}^{}`])], { env }).pipe(
      Effect.timeoutFail({ duration: seconds * 1000, onTimeout: () => new Failed({ reason: "It does not answer." }) }),
      Effect.mapBoth({
        // A tag's commit is listed after the tag, and takes its place.
        onSuccess: (text) =>
          new Map([...text.matchAll(/^(\w+)\t([^^\n]+)/gm)].map(([, commit = "", ref = ""]) => [ref, commit])),
        onFailure: ({ reason, detail }) =>
          new Failed({
            reason: `Cannot read ${withoutCredentials(url)}; check the address and the network. ${reason}`,
            detail,
          }),
      }),
    );
  }

  /** Fetches these commits. It makes no connection if they were fetched before. */
  fetch(url: string, commits: readonly string[]): InGit<void> {
    const wanted = [...new Set(commits)];
    const options = ["--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];
    return this.text(["show-ref", "--verify", ...wanted.map(keepRef)]).pipe(
      Effect.orElse(() => this.text(["fetch", ...options, "--", url, ...wanted.map((id) => `+${id}:${keepRef(id)}`)])),
      Effect.asVoid,
    );
  }

  /** Pushes all of the updates or none. It pushes none if any remote ref no longer holds its `from`. */
  push(url: string, updates: readonly RefUpdate[]): InGit<void> {
    const options = ["--atomic", "--no-follow-tags", "--recurse-submodules=no"];
    const leases = updates.map(({ ref, from }) => `--force-with-lease=${ref}:${from ?? ""}`);
    const refspecs = updates.map(({ ref, to }) => `${to}:${ref}`);
    return Effect.asVoid(this.text(["push", ...options, ...leases, "--", url, ...refspecs]));
  }

  /** The object that each revision, such as `COMMIT^{tree}`, names here; null where there is none. */
  resolve(revisions: readonly string[]): InGit<readonly (string | null)[]> {
    const input = `${revisions.join("\n")}\n`;
    return Effect.map(this.text(["cat-file", "--batch-check=%(objectname)"], { input }), (text) =>
      text.split("\n").map((line) => (/^[0-9a-f]+$/.test(line) ? line : null)),
    );
  }

  /** A file or submodule in a commit, if it has one there. */
  entry(commit: string, path: string): InGit<{ type: string; id: string; size: number } | null> {
    return Effect.map(this.text(["ls-tree", "--long", "--full-tree", commit, path]), (line) => {
      const [, type, id, size] = line.split(/\s+/);
      return type && id ? { type, id, size: Number(size) } : null;
    });
  }

  /** The best common ancestor, if there is any. */
  mergeBase(one: string, other: string): InGit<string | null> {
    return Effect.map(this.text(["merge-base", one, other], { answers: [1] }), (commit) => commit || null);
  }

  contains(commit: string, ancestor: string): InGit<boolean> {
    return Effect.flatMap(this.resolve([`${ancestor}^{commit}`]), ([known]) =>
      known ? Effect.map(this.mergeBase(commit, ancestor), (base) => base === ancestor) : Effect.succeed(false),
    );
  }

  changes(from: string, to: string): InGit<readonly Change[]> {
    const args = ["diff-tree", "-r", "-z", "-M", "-l7000", "--name-status", "--ignore-submodules=none", from, to];
    return Effect.map(this.text(args), (text) =>
      [...text.matchAll(/(?:R\d+\0([^\0]+)|[A-Z])\0([^\0]+)\0/gy)].map(([, renamedFrom = null, path = ""]) => ({
        path,
        renamedFrom,
      })),
    );
  }

  /** Makes a commit whose hash depends only on the arguments: the author is fixed, and the date is the newest parent's. */
  private commit(tree: string, parents: readonly string[], subject: string): InGit<string> {
    return Effect.gen(this, function* () {
      const dates = yield* this.text(["rev-list", "--no-walk", "--timestamp", ...parents, "--"]);
      const stamp = `${identity} ${Math.max(...dates.split("\n").map((line) => Number.parseInt(line, 10)))} +0000`;
      const header = [`tree ${tree}`, ...parents.map((id) => `parent ${id}`), `author ${stamp}`, `committer ${stamp}`];
      const input = `${header.join("\n")}\n\n${subject}\n`;
      const commit = yield* this.text(["hash-object", "-t", "commit", "-w", "--stdin"], { input });
      yield* this.text(["update-ref", keepRef(commit), commit]);
      return commit;
    });
  }

  /** Makes a commit on top of `parent` that adds or replaces one file at the root. */
  addFile(parent: string, name: string, text: string, subject: string): InGit<string> {
    return Effect.gen(this, function* () {
      const blob = yield* this.text(["hash-object", "-w", "--no-filters", "--stdin"], { input: text });
      const listing = fields(yield* this.text(["ls-tree", "-z", "--full-tree", parent]));
      const entries = [...listing.filter((entry) => !entry.endsWith(`\t${name}`)), `100644 blob ${blob}\t${name}`];
      const tree = yield* this.text(["mktree", "-z", "--missing"], { input: `${entries.join("\0")}\0` });
      return yield* this.commit(tree, [parent], subject);
    });
  }

  /** As `git merge --no-ff`, without a checkout. The same arguments give the same commit in any clone. */
  merge(onto: string, other: string, subject: string): InGit<string | { readonly conflicts: readonly string[] }> {
    return Effect.gen(this, function* () {
      if ((yield* this.mergeBase(onto, other)) === other) return onto;
      const { tree, conflicts } = yield* this.mergeTree(onto, other);
      return conflicts.length > 0 ? { conflicts } : yield* this.commit(tree, [onto, other], subject);
    });
  }

  /** The tree that a merge would have, which is sound only if there are no conflicts. */
  mergeTree(onto: string, other: string): InGit<{ readonly tree: string; readonly conflicts: readonly string[] }> {
    return Effect.gen(this, function* () {
      const home = yield* this.text(["rev-parse", "--path-format=absolute", "--git-common-dir"]);
      // An empty repository that borrows the objects sees none of the clone's attributes, and so no merge driver.
      const { status, stdout } = yield* withTempDir(join(tmpdir(), "omega-merge-"), (dir) =>
        onDisk(() => {
          mkdirSync(join(dir, "refs"));
          writeFileSync(join(dir, "HEAD"), "ref: refs/heads/none\n");
        }).pipe(
          Effect.andThen(
            new Repository(dir).run(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", onto, other], {
              env: { GIT_DIR: dir, GIT_OBJECT_DIRECTORY: join(home, "objects"), GIT_ATTR_NOSYSTEM: "1" },
              // The clone's configuration tells a partial clone where its missing files are.
              config: { "include.path": join(home, "config"), ...mergeSettings },
              answers: [1, 129],
            }),
          ),
        ),
      );
      if (status === 129) return yield* new Failed({ reason: "This git is too old to merge. Install 2.38 or later." });
      const [tree, ...conflicts] = fields(stdout);
      if (!tree) return yield* new Failed({ reason: `git cannot merge ${other} into ${onto}. Run git fsck there.` });
      // Some conflicts, such as one between renames of a directory, name no file.
      return { tree, conflicts: status === 0 || conflicts.length > 0 ? conflicts : ["its directories"] };
    });
  }
}
