// Compares two manifests, and describes how they differ.
import * as Schema from "effect/Schema";
import { Commit, type Manifest } from "./manifest.ts";

export const Trees = Schema.Struct({ test: Commit, baseline: Commit });
export type Trees = typeof Trees.Type;

/** A manifest with the trees of its two commits, by which merges made elsewhere are recognised. */
export interface Pinned {
  readonly manifest: Manifest;
  readonly trees: Trees;
}

export interface Difference {
  readonly name: string;
  readonly theirs: string;
  readonly ours: string;
}

const listed = (items: readonly string[]): string => items.join(", ") || "none";

const quoted = (text: string | null): string => (text?.trim() ? JSON.stringify(text.trim()) : "none");

export const rowsOf = ({ rows }: Manifest): string =>
  listed(rows.map(({ machine, compiler, mpi }) => `${machine}/${compiler} (${mpi})`));

export const mergesOf = ({ extra_merges }: Manifest): string =>
  listed(
    extra_merges
      .toSorted((one, other) => one.pull_request - other.pull_request)
      .map(({ pull_request, commit, sides }) => `#${pull_request} at ${commit} (${sides.toSorted().join(" and ")})`),
  );

type Facts = Readonly<Record<string, string>>;

const differences = <A>(factsOf: (subject: A) => Facts) => {
  return (theirs: A, ours: A): Difference[] =>
    Object.entries(factsOf(theirs))
      .map(([name, fact]) => ({ name, theirs: fact, ours: factsOf(ours)[name] ?? "" }))
      .filter((each) => each.theirs !== each.ours);
};

export const commitDifferences: (theirs: Pinned, ours: Pinned) => Difference[] = differences(({ manifest, trees }) => ({
  pr_head: manifest.pr_head,
  base_branch: manifest.base_branch,
  base_head: manifest.base_head,
  polaris_commit: manifest.polaris_commit,
  "baseline.polaris_commit": manifest.baseline.polaris_commit,
  extra_merges: mergesOf(manifest),
  "test tree": trees.test,
  "baseline tree": trees.baseline,
}));

export const rowDifferences: (theirs: Manifest, ours: Manifest) => Difference[] = differences((manifest) => ({
  rows: rowsOf(manifest),
}));

export type Wording = Pick<Manifest["baseline"], "source" | "reason"> & Pick<Manifest, "notes">;

export const wordingOf = ({ baseline: { source, reason }, notes }: Manifest): Wording => ({ source, reason, notes });

/** Differences in free text alone. Manifests that have no others are equivalent. */
export const wordingDifferences: (theirs: Wording, ours: Wording) => Difference[] = differences((wording) => ({
  "baseline.source": quoted(wording.source),
  reason: quoted(wording.reason),
  notes: quoted(wording.notes),
}));

export const describeDifferences = (found: readonly Difference[]): string =>
  found.map(({ name, theirs, ours }) => `${name}: ${theirs} on the fork, ${ours} here`).join("\n");
