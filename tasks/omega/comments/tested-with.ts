// Reads the commits that a comment's marker lacks from its sentence "Tested the merge of …".

/** Commits are as the comment gives them, which is abbreviated. */
export interface TestedWith {
  readonly base: { readonly branch: string; readonly commit: string } | null;
  readonly polaris: readonly string[];
  /** Other pull requests of Omega that were merged into the test commit. */
  readonly merges: readonly { readonly pr: number; readonly commit: string }[];
}

export function testedWith(text: string): TestedWith {
  const sentence = /^Tested the merge of .*/m.exec(text)?.[0] ?? "";
  const [, branch, commit, merged = ""] = / into `([^`]+)` \(`([0-9a-f]{7,40})`\)(.*?) as `/.exec(sentence) ?? [];
  const polaris = /.*, with Polaris (.*?)(?:\. |$)/.exec(sentence)?.[1] ?? "";
  return {
    base: branch && commit ? { branch, commit } : null,
    polaris: polaris.match(/(?<=`)[0-9a-f]{7,40}(?=`)/g) ?? [],
    merges: [...merged.matchAll(/#(\d+) \(`([0-9a-f]{7,40})`\)/g)].map(([, pr, commit = ""]) => ({
      pr: Number(pr),
      commit,
    })),
  };
}
