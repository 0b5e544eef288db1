import * as Either from "effect/Either";
import { expect, test } from "vitest";
import { parse } from "yaml";
import {
  commitDifferences,
  rowDifferences,
  wordingDifferences,
  wordingOf,
} from "../../../../tasks/omega/pins/compare.ts";
import { formatManifest, parseManifest } from "../../../../tasks/omega/pins/manifest-text.ts";

const [a, b, c] = ["a", "b", "c"].map((digit) => digit.repeat(40)) as [string, string, string];

/** As Polaris's Python utility writes it: block style, nulls left empty, long text folded. */
const python = `schema_version: 1
requester: someone
pull_request: 700
pr_head: ${a}
base_branch: develop
base_head: ${b}
test_commit: ${c}
baseline:
  commit: ${b}
  source: 1234e56
  reason: The tracer limiter changed answers, as its
    Testing comment shows
  polaris_commit: ${a}
polaris_commit: ${a}
extra_merges:
rows:
- machine: chrysalis
  compiler: gnu
  mpi: openmpi
added_later: true
notes:
`;
const manifest = Either.getOrThrow(parseManifest(python));

test("the Python utility's manifest is read, also with CRLF and a byte-order mark", () => {
  expect(manifest).toEqual({
    schema_version: 1,
    requester: "someone",
    pull_request: 700,
    pr_head: a,
    base_branch: "develop",
    base_head: b,
    test_commit: c,
    baseline: {
      commit: b,
      source: "1234e56",
      reason: "The tracer limiter changed answers, as its Testing comment shows",
      polaris_commit: a,
    },
    polaris_commit: a,
    extra_merges: [],
    rows: [{ machine: "chrysalis", compiler: "gnu", mpi: "openmpi", template: null }],
    notes: null,
  });
  expect(parseManifest(`\uFEFF${python.replaceAll("\n", "\r\n")}`)).toEqual(Either.right(manifest));
});

test("any notes come back as written, under YAML 1.1 too", () => {
  const pieces = [
    "yes",
    "null",
    "~",
    "1e5",
    "012",
    ": ",
    " #",
    "\n",
    "\r",
    '"',
    "'",
    "\\",
    "- ",
    "*a",
    "é",
    "\t",
    "---",
  ];
  let seed = 7;
  const below = (limit: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  for (let round = 0; round < 40; round++) {
    const notes = Array.from({ length: 1 + below(5) }, () => pieces[below(pieces.length)]).join("");
    const text = formatManifest({ ...manifest, notes });
    expect(parseManifest(text)).toEqual(Either.right({ ...manifest, notes }));
    expect(parse(text, { version: "1.1" }).notes).toBe(notes);
  }
});

test.each([
  ["schema_version: 1", "schema_version: 2", "schema_version 2"],
  [`pr_head: ${a}`, "pr_head: --upload-pack=x", "pr_head: must be a full commit hash"],
  ["base_branch: develop", "base_branch: --all", "base_branch: must be a branch name"],
  ["machine: chrysalis", "machine: ../..", "rows.0.machine: must be a plain name"],
  [`  polaris_commit: ${a}\n`, "", "baseline.polaris_commit: is missing"],
  ["  reason:", "  other:", "no reason"],
  ["notes:", "pull_request: 701", "not YAML"],
  ["notes:", `notes: ${"[".repeat(5000)}`, "not YAML"],
  [python, "", "malformed"],
])("a manifest with %s changed is refused", (from, to, problem) => {
  expect(Either.getOrThrow(Either.flip(parseManifest(python.replace(from, to))))).toContain(problem);
});

test("manifests are compared by tree, with rows in order and wording apart", () => {
  const trees = { test: a, baseline: b };
  const names = (found: readonly { name: string }[]) => found.map(({ name }) => name);
  const other = { ...manifest, test_commit: a, notes: "Later", baseline: { ...manifest.baseline, commit: c } };
  expect(commitDifferences({ manifest, trees }, { manifest: other, trees })).toEqual([]);
  expect(names(wordingDifferences(wordingOf(manifest), wordingOf(other)))).toEqual(["notes"]);
  expect(
    names(
      commitDifferences({ manifest, trees }, { manifest: { ...other, base_head: c }, trees: { ...trees, test: c } }),
    ),
  ).toEqual(["base_head", "test tree"]);
  const rows = [...manifest.rows, { machine: "pm-cpu", compiler: "gnu", mpi: "mpich", template: null }];
  expect(names(rowDifferences({ ...manifest, rows }, { ...manifest, rows: rows.toReversed() }))).toEqual(["rows"]);
});
