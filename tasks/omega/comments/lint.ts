// The `omega.lint` task kind, which takes lint results from Omega's CI or runs the checks here.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  attempting,
  Failed,
  Mistake,
  type Stop,
  sha256,
  type TaskContext,
  type TaskKind,
} from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import { patientGit } from "../../../resources/git-contention.ts";
import type { GitHub } from "../../../resources/github.ts";
import type { Settings } from "../../../resources/settings.ts";
import { blocks, code, fenced } from "../../text/markdown.ts";
import { omegaClone, settingsHere } from "../pins/clones.ts";
import { Manifest } from "../pins/manifest.ts";
import { omegaProject, short } from "../pins/names.ts";
import { runHome } from "../plan/commits.ts";
import { closing, firstThatFits, readNotes } from "../report/closing.ts";
import { printComment, Written } from "../report/comment-file.ts";
import { markerLine, markerOf } from "../report/marker.ts";
import { passedInCi } from "./pull.ts";

const Args = Schema.Struct({
  manifest: Manifest,
  fork: Schema.String.annotations({ description: "Where the test commit can be fetched" }),
  notes: Schema.NullOr(Schema.String).annotations({ description: "A file with the tester's notes" }),
  agent: Schema.NullOr(Schema.String).annotations({ description: "Who signs it" }),
});
type Args = typeof Args.Type;

const Lint = Schema.Struct({
  ...Written.fields,
  /** The job in Omega's CI that the results come from; null after a local run. */
  ci: Schema.NullOr(Schema.String),
});

const freshTree = `${patientGit}
rm -rf "$tree"
patient_git -C "$clone" worktree add --force --detach "$tree" "$commit"
git -C "$tree" diff -z --name-only --diff-filter=d "$changes" >"$tree.files"`;

/** `fails` is the exit status of a verdict; any other means that the check could not be made. */
const checks = [
  {
    name: "pre-commit",
    title: "pre-commit on the changed files",
    fails: 1,
    // A command line has room for only so many names.
    script: `files=()
while IFS= read -r -d '' file; do files+=("\${file/#-/./-}"); done <"$tree.files"
for ((at = 0; at == 0 || at < \${#files[@]}; at += 2000)); do
  pre-commit run --show-diff-on-failure --files "\${files[@]:at:2000}"
done`,
  },
  {
    name: "docs",
    title: "Documentation build (`make html-strict`)",
    fails: 2,
    // Undo any fixes that pre-commit made, so that the next check sees the test commit itself.
    script: "git reset --quiet --hard\ncd components/omega/doc\nmake html-strict",
  },
] as const;

interface Finding {
  readonly title: string;
  readonly source: string;
  /** The end of the log, if the check failed. */
  readonly evidence: string | null;
}

const checkHere = (
  { manifest, fork }: Args,
  dir: string,
  { host, step }: TaskContext,
): Effect.Effect<readonly Finding[], Stop, Git | Settings> =>
  Effect.gen(function* () {
    const settings = yield* settingsHere;
    const { omegaDevEnv, file } = settings;
    const cure = `Set omega_dev_env in ${file} to an environment with pre-commit and Sphinx`;
    if (!omegaDevEnv || !(yield* host.stat(`${omegaDevEnv}/bin/pre-commit`))) {
      const lack = omegaDevEnv ? `${omegaDevEnv} has no bin/pre-commit` : "omega_dev_env is not set";
      return yield* new Mistake({ message: `Omega's CI has not passed, so lint must run here, but ${lack}. ${cure}.` });
    }
    const clone = yield* omegaClone(settings);
    const { test_commit: commit, base_head, pr_head } = manifest;
    yield* clone.fetch(fork, [commit]);
    const env = { clone: clone.dir, tree: `${dir}/omega`, commit, changes: `${base_head}...${pr_head}`, omegaDevEnv };
    const made = yield* step("worktree", { script: freshTree, env });
    if (made.status !== 0) return yield* new Failed({ reason: `git cannot make ${env.tree}.`, log: made.log });
    return yield* Effect.forEach(checks, ({ name, title, fails, script }) =>
      Effect.gen(function* () {
        const log = `${dir}/${name}.log`;
        const { status } = yield* step(name, {
          script: `exec >"$log" 2>&1\ncd "$tree"\nPATH="$omegaDevEnv/bin:$PATH"\n${script}`,
          env: { ...env, log },
        });
        const lines = ((yield* host.read(log)) ?? "").trimEnd().split("\n").slice(-40);
        const tail = lines.map((line) => line.slice(0, 200)).join("\n");
        if (status !== 0 && (status !== fails || /\] Error 12[67]$/.test(tail))) {
          return yield* new Failed({ reason: `The ${name} check could not be made. ${cure}.`, detail: tail, log });
        }
        return { title, source: `in a local run (log: ${code(log)})`, evidence: status === 0 ? null : tail };
      }),
    );
  });

function describe(manifest: Manifest, findings: readonly Finding[], ci: string | null): string {
  const hash = (commit: string) => code(short(commit));
  const pull = `${omegaProject}#${manifest.pull_request} (${hash(manifest.pr_head)})`;
  const into = `${code(manifest.base_branch)} (${hash(manifest.base_head)})`;
  return blocks(
    ci ? `Omega's CI checked ${pull}.` : `Checked the merge of ${pull} into ${into} as ${hash(manifest.test_commit)}.`,
    findings.map((it) => `- ${it.title}: ${it.evidence === null ? "passed" : "failed"}, ${it.source}`).join("\n"),
    ...findings.map(
      ({ title, evidence }) =>
        evidence && `<details>\n<summary>${title}: the end of the log</summary>\n\n${fenced(evidence)}\n\n</details>`,
    ),
  );
}

export const lint: TaskKind<Args, typeof Lint.Type, Git | GitHub | Settings> = {
  name: "omega.lint",
  description:
    "Writes and prints the comment on pre-commit and the documentation build, from Omega's CI or a run here.",
  version: 2,
  args: Args,
  value: Lint,
  run: (args, context) =>
    Effect.gen(function* () {
      const { manifest, notes, agent } = args;
      const home = `${(yield* settingsHere).workBase}/${runHome(manifest)}`;
      const ci = yield* passedInCi(manifest.pr_head);
      const findings = ci
        ? checks.map(({ title }) => ({ title, source: `in [CI](${ci})`, evidence: null }))
        : yield* checkHere(args, `${home}/lint`, context);
      const result = findings.every(({ evidence }) => evidence === null) ? "pass" : "fail";
      const marker = markerOf(manifest, [{ row: "lint", status: "complete", result }]);
      const reportNotes = notes && (yield* readNotes(context.host, notes));
      const whole = blocks(
        `## Testing: lint and docs\n${markerLine(marker)}`,
        describe(manifest, findings, ci),
        closing({ ...manifest, reportNotes, agent }),
      );
      const text = yield* attempting(() => firstThatFits([`${whole}\n`]));
      const path = `${home}/report_lint.md`;
      yield* context.host.write(path, text);
      return { value: { path, marker, sha256: sha256(text), agent, ci }, files: [path] };
    }),
  announce: ({ path, marker, ci }, _, context) =>
    // Beside reports, the end of `make` names the comment.
    Effect.map(context.goals.some((goal) => /^report\b/.test(goal)) ? Effect.void : printComment(context, path), () => {
      const { note, suggest } = context;
      if (ci) return note("Omega's CI has passed, and the pull request shows that, so there is nothing to post.");
      note(`lint: ${marker.rows[0]?.result}. The report is in ${path}`);
      suggest(["post:lint"], "post");
    }),
};
