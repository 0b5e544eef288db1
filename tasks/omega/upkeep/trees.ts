// Judges and removes the Omega and Polaris worktrees in a work_base, for `clean`.
import * as Effect from "effect/Effect";
import { type Candidate, type Host, type HostError, sh, together } from "../../../graph/index.ts";

/** Bash that has git remove a worktree, if there is one, so that its clone forgets it and drops its submodules. */
export const removingWorktree = (tree: string): string =>
  sh`if [ -f ${tree}/.git ] && [ ! -L ${tree} ]; then git -C ${tree} worktree remove --force ${tree} || exit; fi`;

export const unrecognised = (path: string): Candidate => ({
  path,
  kind: "other",
  why: "",
  keep: "omega-pipeline does not know what it is",
  foreign: true,
});

/** Bash that removes a worktree under its lock. Its `.ready` files go first, so that half a tree never looks ready. */
const removal = (tree: string): string => `${sh`tree=${tree}`}
  mkdir "$tree.lock" || exit
  trap 'rmdir "$tree.lock"' EXIT
  rm -f "$tree.ready" "$tree.all-submodules" "$tree".*.ready
  ${removingWorktree(tree)}
  discard "$tree"`;

const treeAt = (host: Host, path: string, isBusy: boolean): Effect.Effect<Candidate, HostError> =>
  Effect.map(
    host.exec(
      `${sh`[ ! -d ${path}/.git ] || exit 1; [ -f ${path}/.git ] || exit 0`}; ${sh`git -C ${path} --no-optional-locks status --porcelain --ignore-submodules=untracked`}`,
    ),
    ({ status, stdout }) => {
      const keep = [
        isBusy && "it is being prepared",
        status !== 0 && "git does not know it as a worktree",
        stdout !== "" && "it has uncommitted changes",
      ].find(Boolean);
      return {
        path,
        kind: "worktree",
        why: "nothing that is kept uses it",
        keep: keep || undefined,
        removal: removal(path),
      };
    },
  );

/**
 * The worktrees in a directory, and the marks that have outlived theirs. A worktree is named by its commit, which one of
 * `rowSuffixes` may follow. Any other name may be the user's own copy.
 */
export const treesIn = (
  host: Host,
  dir: string,
  names: readonly string[],
  rowSuffixes: readonly string[] = [],
): Effect.Effect<Candidate[], HostError> => {
  const present = new Set(names);
  const busy = new Set(names.filter((name) => /\.(lock|begun)$/.test(name)).map((name) => name.split(".")[0]));
  const judge = (name: string): Effect.Effect<Candidate[], HostError> => {
    const path = `${dir}/${name}`;
    const [, tree, row, suffix] =
      /^([0-9a-f]{12}(-[^.]+)?)(\.all-submodules|\.lock|(?:\..+)?\.(?:ready|begun))?$/.exec(name) ?? [];
    if (name === "polaris.git")
      return Effect.succeed([{ path, kind: "clone", why: "", keep: "the worktrees belong to it" }]);
    if (!tree || (row && !rowSuffixes.includes(row))) return Effect.succeed([unrecognised(path)]);
    if (!suffix) return Effect.map(treeAt(host, path, busy.has(tree)), (candidate) => [candidate]);
    if (present.has(tree) || busy.has(tree)) return Effect.succeed([]);
    return Effect.succeed([{ path, kind: "mark", why: "its worktree is gone", removal: sh`rm -f ${path}` }]);
  };
  return Effect.map(Effect.forEach(names, judge, together), (found) => found.flat());
};
