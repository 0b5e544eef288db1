// How each runner is told of the same tree, and asked for its root with two jobs at a time.
import { command } from "../../test/support/command.ts";
import { needsOf, pipelineOf, type Step } from "./tree.ts";

export interface Runner {
  readonly name: string;
  /** The program that must be on PATH. */
  readonly program: string;
  readonly argv: readonly string[];
  readonly files: (steps: readonly Step[]) => Record<string, string>;
  /** Where its outputs lie, if not in the project's own `out`. */
  readonly outputs?: string;
  /** Commands that start and stop its server, neither of which is timed. */
  readonly server?: { readonly start: readonly string[]; readonly stop: readonly string[] };
}

const byName = <A>(steps: readonly Step[], entry: (step: Step) => A): Record<string, A> =>
  Object.fromEntries(steps.map((step) => [step.name, entry(step)]));

export const ours: Runner = {
  name: "omega-pipeline",
  program: process.execPath,
  argv: [process.execPath, command, "make", "t0", "-j", "2"],
  files: (steps) => ({ "pipeline.yaml": pipelineOf(steps) }),
};

export const ninja: Runner = {
  name: "Ninja",
  program: "ninja",
  argv: ["ninja", "-j", "2", "out/0"],
  files: (steps) => ({
    "build.ninja": [
      "rule cat\n  command = cat $in > $out\n",
      ...steps.map((step) => `build ${step.output}: cat ${step.reads.join(" ")}\n`),
    ].join(""),
  }),
};

const task: Runner = {
  name: "Task",
  program: "task",
  argv: ["task", "--concurrency", "2", "t0"],
  files: (steps) => ({
    "Taskfile.yml": JSON.stringify({
      version: "3",
      tasks: byName(steps, (step) => ({
        deps: needsOf(step),
        sources: step.reads,
        generates: [step.output],
        cmds: [step.script],
      })),
    }),
  }),
};

const turborepo: Runner = {
  name: "Turborepo",
  program: "turbo",
  argv: ["turbo", "run", "t0", "--concurrency", "2"],
  files: (steps) => ({
    "package.json": JSON.stringify({
      name: "tree",
      packageManager: "npm@10.8.2",
      scripts: byName(steps, (step) => step.script),
    }),
    "package-lock.json": JSON.stringify({ name: "tree", lockfileVersion: 3, packages: { "": { name: "tree" } } }),
    "turbo.json": JSON.stringify({
      tasks: byName(steps, (step) => ({ dependsOn: needsOf(step), inputs: [step.source], outputs: [step.output] })),
    }),
  }),
};

const wireit: Runner = {
  name: "Wireit",
  program: "wireit",
  argv: ["env", "WIREIT_PARALLEL=2", "npm", "run", "t0"],
  files: (steps) => ({
    "package.json": JSON.stringify({
      name: "tree",
      scripts: byName(steps, () => "wireit"),
      wireit: byName(steps, (step) => ({
        command: step.script,
        dependencies: needsOf(step),
        files: [step.source],
        output: [step.output],
      })),
    }),
  }),
};

const snakemake: Runner = {
  name: "Snakemake",
  program: "snakemake",
  argv: ["snakemake", "--cores", "2", "--quiet", "all", "--", "out/0"],
  files: (steps) => ({
    Snakefile: `READS = ${JSON.stringify(steps.map((step) => step.reads))}
rule cat:
    input: lambda wildcards: READS[int(wildcards.n)]
    output: "out/{n}"
    shell: "cat {input} > {output}"
`,
  }),
};

/** Its scripts run without a sandbox, as the others' do. */
const bazel: Runner = {
  name: "Bazel",
  program: "bazel",
  argv: ["bazel", "build", "//:t0"],
  outputs: "bazel-bin/out",
  server: { start: ["bazel", "info", "server_pid"], stop: ["bazel", "clean", "--expunge"] },
  files: (steps) => ({
    ".bazelrc": "common --noenable_bzlmod --repository_disable_download\nbuild --jobs=2 --spawn_strategy=local\n",
    WORKSPACE: "",
    BUILD: steps
      .map(({ name, source, children, output }) => {
        const sources = JSON.stringify([source, ...children.map((child) => `:${child.name}`)]);
        return `genrule(name = "${name}", srcs = ${sources}, outs = ["${output}"], cmd = "cat $(SRCS) > $@")\n`;
      })
      .join(""),
  }),
};

/** Unlike Ninja, these look at what files hold. */
export const peers: readonly Runner[] = [bazel, task, turborepo, wireit, snakemake];
