// The addresses of Omega and Polaris, and the names of test branches.
import { withoutCredentials } from "../../../resources/credentials.ts";
import type { PullName } from "../../github/pull.ts";
import type { Manifest } from "./manifest.ts";

export const omegaProject = "E3SM-Project/Omega";
export const omegaUrl: string = `https://github.com/${omegaProject}.git`;
export const polarisUrl = "https://github.com/E3SM-Project/polaris.git";

export { short } from "../../git/refs.ts";

export const omegaPull = (number: number): PullName => ({ repo: omegaProject, number });

export const pullRef = (pull: number): string => `refs/pull/${pull}/head`;

export const branchPattern: RegExp = /^omega-pr-test\/\d+-[0-9a-f]{7}$/;

export const branchOf = ({ pull_request, pr_head }: Pick<Manifest, "pull_request" | "pr_head">): string =>
  `omega-pr-test/${pull_request}-${pr_head.slice(0, 7)}`;

export const refsOf = (branch: string): { readonly test: string; readonly baseline: string } => ({
  test: `refs/heads/${branch}`,
  baseline: `refs/heads/${branch}-baseline`,
});

const onGitHub =
  /^(?:\w+:\/\/)?(?:[^/]*@)?(?:ssh\.|www\.)?github\.com(?::\d+\/|[:/]+)([\w-]+\/[\w.-]+?)(?:\.git)?\/*$/i;

/** The address at which a machine with no GitHub credentials can read a repository. */
export function publicUrl(url: string): string {
  const project = onGitHub.exec(url)?.[1];
  return project ? `https://github.com/${project}.git` : withoutCredentials(url);
}

/** Where Polaris commits are looked for, in order. */
export const polarisUrls = (fork: string | null): string[] => [polarisUrl, ...(fork ? [publicUrl(fork)] : [])];

/** The owner of a repository: the part of its address before the repository's name. */
export const ownerOf = (url: string): string => publicUrl(url).split(/[:/]+/).filter(Boolean).at(-2) ?? "unknown";
