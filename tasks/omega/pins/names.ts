// The addresses of Omega and Polaris, and the names of test branches.

import type { Settled } from "../../../graph/index.ts";
import { withoutCredentials } from "../../../resources/credentials.ts";
import type { PullName } from "../../github/pull.ts";
import type { Manifest } from "./manifest.ts";

export const omegaProject = "E3SM-Project/Omega";
export const omegaUrl: string = `https://github.com/${omegaProject}.git`;
export const polarisUrl = "https://github.com/E3SM-Project/polaris.git";

export { short } from "../../git/refs.ts";

/** A pull request: Omega's, unless it says otherwise. */
export type Pull = Pick<Manifest, "project" | "pull_request">;

const projects = {
  omega: { name: "Omega", repo: omegaProject, url: omegaUrl, flag: "--pr" },
  polaris: { name: "polaris", repo: "E3SM-Project/polaris", url: polarisUrl, flag: "--polaris-pr" },
} as const;

export const projectOf = ({ project }: Pick<Pull, "project">): Record<"name" | "repo" | "url" | "flag", string> =>
  projects[project ?? "omega"];

export const onGitHubAs = (pull: Pull): PullName => ({ repo: projectOf(pull).repo, number: pull.pull_request });

/** As in `Omega#553`. */
export const pullTitle = (pull: Pull): string => `${projectOf(pull).name}#${pull.pull_request}`;

/** As in `--pr 553`. */
export const pullFlag = (pull: Pull): string => `${projectOf(pull).flag} ${pull.pull_request}`;

/** The pull request that a command with a subject is about. */
export const pullAsked = ({ subjectFlag }: Pick<Settled, "subjectFlag">): Pull => ({
  ...(subjectFlag?.[0] === "polaris-pr" && { project: "polaris" }),
  pull_request: Number(subjectFlag?.[1]),
});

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
