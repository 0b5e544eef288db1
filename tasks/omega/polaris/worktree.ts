// The `polaris.worktree` task kind, which checks out an Omega commit on a host.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type Host, sh, type TaskKind } from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import { prepareTree } from "../../git/scripts.ts";
import { Tree } from "../../git/tree.ts";
import { Commit } from "../pins/manifest.ts";
import script from "./worktree.sh";

const Args = Schema.Struct({
  commit: Commit,
  /** The address of a repository that has the commit. */
  from: Schema.String,
  /** The submodules at or below these paths are checked out, as far as the commit has them. */
  submodules: Schema.NonEmptyArray(Schema.String),
  /** Check out all other submodules too, as a coupled build needs. */
  all: Schema.optional(Schema.Boolean),
});

/** Bash that defines `same_disk`, which tells whether two paths lie on one file system. */
export const sameDisk: string = `device() { df -P "$1" | tail -n 1 | cut -d ' ' -f 1; }
same_disk() { [ "$(device "$1")" = "$(device "$2")" ]; }
`;

/** The `.git` of each submodule. They go missing if Polaris's utility makes the tree again with fewer submodules. */
const checkedOut = (host: Host, tree: string) =>
  Effect.map(host.exec(sh`git -C ${tree} submodule --quiet foreach 'echo "$sm_path"'`), ({ stdout }) =>
    (stdout.match(/.+/g) ?? []).map((path) => `${tree}/${path}/.git`),
  );

export const worktree: TaskKind<typeof Args.Type, typeof Tree.Type, Settings> = {
  name: "polaris.worktree",
  description: "An Omega tree at a commit, shared by a host's rows and with Polaris's own utility.",
  version: 1,
  args: Args,
  value: Tree,
  unkeyed: ["from"],
  run: ({ commit, from, submodules, all }, context) =>
    Effect.gen(function* () {
      const { host } = context;
      const { omegaRepo } = yield* (yield* Settings).on(host);
      const name = commit.slice(0, 12);
      const tree = `${host.root}/omega/${name}`;
      yield* prepareTree(context, "worktree", tree, {
        script: sameDisk + script,
        lock: `omega-${name}`,
        env: {
          tree,
          commit,
          repo: omegaRepo,
          url: from,
          submodules: submodules.join("\n"),
          all: all ? "yes" : "",
        },
      });
      const files = [`${tree}.ready`, `${tree}/.git`, ...(all ? [`${tree}.all-submodules`] : [])];
      return { value: { dir: tree, commit }, files, witnesses: all ? yield* checkedOut(host, tree) : [] };
    }),
};
