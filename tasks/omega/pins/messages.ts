// What `publish` tells the requester: the push to allow, and the prompt for other testers.

import { commandLine } from "../../../graph/index.ts";
import { withoutCredentials } from "../../../resources/credentials.ts";
import type { RefUpdate } from "../../../resources/git-repository.ts";
import { type Difference, describeDifferences, mergesOf, rowsOf } from "./compare.ts";
import type { Manifest } from "./manifest.ts";
import type { TestBranch } from "./test-branch.ts";

const indented = (text: string): string => text.replace(/^/gm, "  ");

/** The push, in full, for the requester to allow. */
export function describePush(
  url: string,
  updates: readonly RefUpdate[],
  manifest: Manifest,
  replaced: readonly Difference[],
): string {
  const { baseline, notes } = manifest;
  const summary = {
    "pull request": `${manifest.pull_request} at ${manifest.pr_head}`,
    base: `${manifest.base_branch} at ${manifest.base_head}`,
    "extra merges": manifest.extra_merges.length > 0 && mergesOf(manifest),
    "test commit": manifest.test_commit,
    baseline: `${baseline.commit} (${baseline.source})`,
    reason: baseline.reason && JSON.stringify(baseline.reason),
    Polaris: manifest.polaris_commit,
    "baseline Polaris": baseline.polaris_commit !== manifest.polaris_commit && baseline.polaris_commit,
    rows: rowsOf(manifest),
    notes: notes && JSON.stringify(notes),
  };
  return [
    `push to ${withoutCredentials(url)}`,
    ...updates.map(({ ref, from, to }) => `  ${to} -> ${ref} (${from ? `now at ${from}` : "new"})`),
    "with this manifest:",
    ...Object.entries(summary).flatMap(([name, text]) => (text ? [`  ${name.padEnd(17)}${text}`] : [])),
    ...(replaced.length > 0 ? ["in place of one that differs in:", indented(describeDifferences(replaced))] : []),
  ].join("\n");
}

/** The whole prompt for whoever tests on a machine that the requester's computer cannot reach. */
export function handoff({ fork, branch, manifest }: TestBranch & { readonly manifest: Manifest }): string {
  const { pull_request, polaris_commit, baseline } = manifest;
  const command = commandLine(["omega-pipeline", "make", "report", "--fork", fork, "--branch", branch]);
  return [
    `Test Omega PR ${pull_request} from branch ${branch} on ${fork}, following omega-pipeline's AGENTS.md.`,
    ...(baseline.polaris_commit === polaris_commit
      ? []
      : [`It needs Polaris ${polaris_commit}, and a second checkout at ${baseline.polaris_commit} for the baseline.`]),
    `Start with: ${command}`,
  ].join("\n");
}

export const handoffNote = (published: Parameters<typeof handoff>[0]): string =>
  `To hand a machine to another tester:\n${indented(handoff(published))}`;

export const wordingNote = (found: readonly Difference[], cure: string): string =>
  `Reports repeat the fork's manifest, whose wording differs from yours. ${cure}\n${indented(describeDifferences(found))}`;
