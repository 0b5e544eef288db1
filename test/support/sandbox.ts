import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { serveGitHub, token } from "../../fixtures/sandbox/github.ts";
import { guards } from "../../fixtures/sandbox/guards.ts";
import { quote } from "../../graph/index.ts";
import { type Ended, made, type Options, scratch, start, writeFiles } from "./command.ts";

export type Repository = "Omega" | "polaris" | "fork" | "externals";

/** A new world. `name` is its directory's. */
export async function sandbox(name = "w") {
  const world = new Sandbox(join(scratch(), name));
  const { status, text } = await world.start([]).ended;
  if (status !== 0) throw new Error(`no sandbox: ${text}`);
  return world;
}

/** The rig for end-to-end tests. A `row` is `machine/compiler`; where a machine is wanted, a row will do. */
export class Sandbox {
  constructor(readonly dir: string) {}

  path = (...parts: string[]) => join(this.dir, ...parts);
  /** Below a machine's home, which has Omega/, polaris/, work/ (its work_base) and earlier/ (its search root). */
  on = (machine: string, ...parts: string[]) => this.path("machines", machine.split("/")[0]!, ...parts);
  bare = (repository: Repository) => this.path("github", `${repository}.git`);

  /** Takes the world's guards away, for a test's own servers. Later commands run in it without `sandbox`. */
  async goOnline() {
    for (const name of Object.keys(guards)) rmSync(this.path("bin", name), { force: true });
    const GITHUB_API_URL = await serveGitHub(this.path("github"));
    const own = { HOME: this.path("home"), GH_TOKEN: token, GITHUB_API_URL, OMEGA_PIPELINE_GIT_TIMEOUT: "60" };
    this.start = (args, env) => {
      const times = Object.entries(env ?? {}).filter(([name]) => name.startsWith("OMEGA_PIPELINE_"));
      const PATH = `${this.path("bin")}:${env?.PATH ?? process.env.PATH}`;
      return start(args, { cwd: this.dir, env: { ...own, ...Object.fromEntries(times), PATH } });
    };
  }

  /** The child is the command itself, so any signal may be sent to it. */
  start = (args: string[], env?: Options["env"]) =>
    start(["sandbox", this.dir, "--", ...args], { cwd: join(this.dir, ".."), env });
  run = (args: string[]) => this.start(args).ended;
  /** `make ARGS --json --verbose` */
  make = async (args: string[]) => made(await this.run(["make", ...args, "--json", "--verbose"]));

  /** What Polaris has begun on a machine, as `ACTION DIR` lines: all of them, or one action's, which may be CIME's. */
  activity(machine: string, action?: "build" | "setup" | "suite" | "ctest-setup" | "ctest" | `cime-${string}`) {
    const log = this.on(machine, "activity.log");
    const lines = existsSync(log) ? (readFileSync(log, "utf8").match(/.+/g) ?? []) : [];
    return lines.filter((line) => (action ? line.startsWith(`${action} `) : !line.startsWith("cime-")));
  }

  /**
   * Bash to run as each action or `task` begins, with the action in $1 and its directory in $2; null removes it.
   * A nonzero exit fails that action, and `kill -9 $PPID` kills Polaris.
   */
  hook(machine: string, script: string | null) {
    if (script === null) rmSync(this.on(machine, "hook"), { force: true });
    else writeFileSync(this.on(machine, "hook"), script);
  }

  /** Git with the laptop's settings, in a bare repository or at an absolute path. Throws if it fails. */
  git(where: Repository | (string & {}), ...args: string[]) {
    return execFileSync("git", args, {
      cwd: where.startsWith("/") ? where : this.bare(where as Repository),
      env: { PATH: process.env.PATH, HOME: this.path("home") },
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  }

  /**
   * Commits on top of `from` and points `ref` (such as refs/heads/develop or refs/pull/5/head) at the result, whose
   * hash it returns. A file is given as its text, a function of its old text, or null to delete it.
   */
  commit(
    repository: Repository,
    ref: string,
    files: Record<string, string | null | ((text: string) => string)>,
    { from = ref, subject = "Change some files" } = {},
  ) {
    const tree = scratch();
    this.git(repository, "worktree", "add", "--detach", tree, from);
    for (const [path, change] of Object.entries(files)) {
      if (change === null) rmSync(join(tree, path), { recursive: true });
      else {
        const text = typeof change === "string" ? change : change(readFileSync(join(tree, path), "utf8"));
        writeFiles(tree, { [path]: text });
      }
    }
    this.git(tree, "add", "--all");
    this.git(tree, "commit", "--allow-empty", "-m", subject);
    const hash = this.git(tree, "rev-parse", "HEAD");
    this.git(repository, "update-ref", ref, hash);
    this.git(repository, "worktree", "remove", "--force", tree);
    return hash;
  }

  /** Merges a new pull request with these changes into a branch of Omega, as GitHub would, and returns the merge's hash. */
  merge(number: number, title: string, files: Parameters<Sandbox["commit"]>[2] = {}, branch = "develop") {
    const head = this.commit("Omega", `refs/pull/${number}/head`, files, { from: branch, subject: title });
    const message = `Merge pull request #${number} from requester/topic\n\n${title}`;
    const hash = this.git("Omega", "commit-tree", `${head}^{tree}`, "-p", branch, "-p", head, "-m", message);
    this.git("Omega", "update-ref", `refs/heads/${branch}`, hash);
    return hash;
  }

  /** The Omega commit that Polaris's main pins: the default baseline. */
  pinned = () => this.git("polaris", "rev-parse", "main:e3sm_submodules/Omega");

  loadScript(row: string) {
    const prefix = `load_polaris_${row.replace("/", "_")}_`;
    return this.on(row, "polaris", readdirSync(this.on(row, "polaris")).find((name) => name.startsWith(prefix))!);
  }

  /** Runs bash in a clean login shell in the machine's Polaris checkout; given a row, after its load script. */
  shell(where: string, script: string): Ended {
    const load = where.includes("/") ? `source ${quote(this.loadScript(where))} || exit\n` : "";
    const { status, stdout, stderr } = spawnSync("/bin/bash", ["-l", "-c", `${load}set -e\n${script}`], {
      cwd: this.on(where, "polaris"),
      env: { HOME: this.on(where), USER: "tester" },
      encoding: "utf8",
      stdio: ["ignore", "pipe", "pipe"],
    });
    return { status, stdout, stderr, text: stdout + stderr };
  }

  /** Runs a job script to its end, as a scheduler would if it were submitted from `dir`. */
  job = (machine: string, dir: string, script = "job_script.omega_pr.sh") =>
    this.shell(machine, `cd ${quote(dir)}; SLURM_SUBMIT_DIR=$PWD PBS_O_WORKDIR=$PWD bash ${quote(script)}`);

  /**
   * Builds a ref of Omega and runs the suite as a Polaris user would, in `dir`/{omega,build,omega_pr}. By default that
   * makes a run which matches the default baseline, under the search root. `status` is the job's, unless setup failed.
   */
  byHand(
    row: string,
    { ref = this.pinned(), dir = this.on(row, "earlier/by-hand"), flags = [] as string[], submit = true } = {},
  ) {
    const [tree, build, work] = [join(dir, "omega"), join(dir, "build"), join(dir, "omega_pr")];
    this.git(this.on(row, "Omega"), "fetch", "origin", ref);
    this.git(this.on(row, "Omega"), "worktree", "add", "--detach", tree, "FETCH_HEAD");
    const args = ["--build", "--quiet_build", "--branch", tree, "-p", build, "-w", work, ...flags];
    const setup = this.shell(row, `polaris suite -c ocean -t omega_pr --model omega ${args.map(quote).join(" ")}`);
    return { tree, build, work, ...(submit && setup.status === 0 ? this.job(row, work) : setup) };
  }
}
