// Reads a branch's merges from git, with the pull request that each names.
import * as Effect from "effect/Effect";
import type { InGit, Repository } from "../../../resources/git-repository.ts";
import type { Merge } from "./values.ts";

export const MOST_MERGES = 500;

/** GitHub writes `Merge pull request #7 from a/b` or `Title (#7)`, and E3SM `Merge branch 'b' (PR #7)`. A merge's title is in its body. */
export function pullNamedIn(subject: string, body: string): Pick<Merge, "pr" | "title"> {
  const [, pr, title] =
    /^Merge pull request #(\d+)(?:: (.+))?/.exec(subject) ?? /\((?:PR )?#(\d+)\)$/.exec(subject) ?? [];
  const fromBody = subject.startsWith("Merge ") && body.trim().split(/\r?\n/)[0];
  return { pr: pr ? Number(pr) : null, title: title || fromBody || subject.replace(/ *\(#\d+\)$/, "") };
}

/** `from` and the commits after it on `to`'s line of first parents, oldest first. Null unless it is on that line, within the limit. */
export const lineBetween = (clone: Repository, from: string, to: string): InGit<Merge[] | null> =>
  Effect.map(
    clone.text(["rev-list", "--first-parent", `--max-count=${MOST_MERGES + 1}`, "--format=%cI%n%s%n%b%x00", to, "--"], {
      config: { "i18n.logOutputEncoding": "UTF-8" },
    }),
    (text) => {
      const line = [...text.matchAll(/commit (\w+)\n(.*)\n([^\n]*)\n([^\0]*)\0/g)].map(
        ([, commit = "", date = "", subject = "", body = ""]) => ({ commit, ...pullNamedIn(subject, body), date }),
      );
      const start = line.findIndex(({ commit }) => commit === from);
      return start < 0 ? null : line.slice(0, start + 1).reverse();
    },
  );
