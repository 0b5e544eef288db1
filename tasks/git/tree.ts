// The `git.tree` task kind, which checks out a commit in a target's directory.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  Failed,
  Mistake,
  nameFrom,
  type Stop,
  type Surroundings,
  sh,
  type TaskContext,
  type TaskKind,
} from "../../graph/index.ts";
import { Address } from "./address.ts";
import { Commit } from "./refs.ts";
import { prepareTree } from "./scripts.ts";

const Args = Schema.Struct({
  from: Address.annotations({
    description: "The address, or the absolute path, of a repository that the host can read",
  }),
  commit: Commit.annotations({ description: "A full hash, as `git.commit` and `github.pull` give" }),
  submodules: Schema.optional(Schema.Boolean).annotations({ description: "Check out all of its submodules too" }),
  untracked: Schema.optional(Schema.Boolean).annotations({
    description: "Allow files in the tree that the commit neither has nor ignores, as a build inside it leaves",
  }),
});

export const Tree = Schema.Struct({ dir: Schema.String, commit: Commit });

// The tree lies one level down, so that the directory's stamp does not make it dirty.
const script = `export GIT_TERMINAL_PROMPT=0
git init --quiet "$tree"
git -C "$tree" config remote.origin.url "$url"
git -C "$tree" fetch --quiet --depth 1 --no-tags --no-recurse-submodules origin "$commit" ||
  refuse "Could not fetch \${commit:0:10} from $url. Check that this host can read it."
git -C "$tree" checkout --quiet --force --detach "$commit"
[ -z "$submodules" ] || check_out "$tree" . ||
  refuse "Could not check out the submodules of $tree. Check that this host can read the addresses in its .gitmodules."
`;

/** The regular files of the commit and its submodules. The result speaks for them, so that an edit by hand voids it. */
const trackedFiles = ({ host }: TaskContext, tree: string): Effect.Effect<string[], Stop> =>
  Effect.flatMap(
    host.pipe(sh`git -C ${tree} ls-files --stage --recurse-submodules -z`),
    ({ status, stdout, stderr }) => {
      if (status !== 0) return new Failed({ reason: `Git could not list the files of ${tree}.`, detail: stderr });
      const entries = nameFrom(stdout).split("\0");
      return Effect.succeed(entries.flatMap((entry) => /^100[^\t]*\t(.*)/s.exec(entry)?.[1] ?? []));
    },
  );

/** Fails on an added file, with which a test could pass although the commit itself does not. */
const insistNothingAdded = (
  { host, target }: Surroundings,
  tree: string,
  submodules = false,
): Effect.Effect<void, Failed> => {
  const list = "git ls-files --others --exclude-standard --directory --no-empty-directory";
  const below = submodules ? `git submodule --quiet foreach --recursive ${list}` : "true";
  const listing = host.exec(`${sh`cd ${tree}`} && ${list} && ${below}`);
  return Effect.flatMap(
    Effect.mapError(listing, (error) => new Failed({ reason: error.reason })),
    ({ status, stdout, stderr }) => {
      const cure = `Use --rerun ${target} for a clean tree`;
      if (status !== 0)
        return new Failed({
          reason: `Git could not list the files of ${tree}. ${cure}`,
          detail: stderr,
          needsUser: true,
        });
      const [first] = stdout.split("\n");
      if (!first) return Effect.void;
      const reason = `${tree} holds ${first}, which its commit lacks. ${cure}, or give it untracked: true`;
      return new Failed({ reason, needsUser: true });
    },
  );
};

export const gitTree: TaskKind<typeof Args.Type, typeof Tree.Type> = {
  name: "git.tree",
  description: "A checkout of one commit, without its history, in `tree/` below the target's `dir`",
  version: 1,
  args: Args,
  value: Tree,
  unkeyed: ["from", "untracked"],
  announce: ({ dir }, { untracked, submodules }, context) =>
    untracked ? Effect.void : insistNothingAdded(context, dir, submodules),
  run: ({ from, commit, submodules }, context) =>
    Effect.gen(function* () {
      const { dir, host, target } = context;
      if (dir === host.root)
        return yield* new Mistake({ message: `git.tree needs a directory of its own. Give ${target} a dir.` });
      const tree = `${dir}/tree`;
      const env = { tree, commit, url: from, submodules: submodules ? "yes" : "" };
      yield* prepareTree(context, "tree", tree, { script, env });
      const files = [".git/HEAD", ...(yield* trackedFiles(context, tree))].map((path) => `tree/${path}`);
      return { value: { dir: tree, commit }, files };
    }),
};
