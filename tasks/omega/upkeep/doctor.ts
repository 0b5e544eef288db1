// Omega's part of `doctor`: clones, checkouts, the fork and GitHub.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  Failed,
  type Host,
  type JsonObject,
  type Mistake,
  type Pipeline,
  type Stop,
  sh,
  together,
  type Waiting,
} from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import { Repository } from "../../../resources/git-repository.ts";
import { GitHub } from "../../../resources/github.ts";
import { checkSpace, type Finding, nearestTo } from "../../../resources/hosts/health.ts";
import { Settings } from "../../../resources/settings.ts";
import type { DoctorPart } from "../../family.ts";
import { cimeLoadScript, Unified } from "../coupled/shell.ts";
import { omegaClone } from "../pins/clones.ts";
import { omegaProject, omegaUrl, publicUrl, short } from "../pins/names.ts";
import { type RowScopes, valueAt } from "../plan/option-scope.ts";
import { rowId } from "../plan/plan.ts";
import { Options } from "../plan/row-options.ts";
import { planOf, rowsOn, withVars } from "../plan/table-rows.ts";
import { configured } from "../polaris/checkout.ts";
import { latestDeployed } from "../polaris/deploy.ts";
import { inspect, pathOn, type Row, submoduleWarning } from "../polaris/inspect.ts";
import { sameDisk } from "../polaris/worktree.ts";
import { buildShell, cimeEnvironment, insist, repositories, startPolaris } from "./trials.ts";

const textOf = (stop: Stop): string => ("reason" in stop ? stop.reason : stop.message);

/** A check that gives what it found, or fails with the cause and the cure. */
const finding = <R>(check: string, look: Effect.Effect<string, Stop, R>, otherwise: Finding["state"] = "problem") =>
  Effect.match(look, {
    onSuccess: (text): Finding => ({ check, state: "ok", text }),
    onFailure: (stop): Finding => ({ check, state: otherwise, text: textOf(stop) }),
  });

const cloneOn = (host: Host) =>
  Effect.gen(function* () {
    const { omegaRepo, file } = yield* (yield* Settings).on(host);
    const { status } = yield* host.exec(`${sameDisk}${nearestTo(host.root)}
      ${sh`cd ${omegaRepo}`} && common=$(git rev-parse --git-common-dir) || exit 1
      same_disk "$common" "$dir" || exit 2
      [ -w "$common" ] || exit 3`);
    yield* insist(
      status !== 1,
      `${omegaRepo} is not a git clone. Clone ${omegaProject} there, or correct omega_repo in ${file}.`,
    );
    yield* insist(
      status !== 3,
      `Worktrees cannot be added to ${omegaRepo}, which you may not write. Use a clone of your own.`,
    );
    yield* insist(status === 0, `${omegaRepo} is on another file system than work_base. Clone Omega beside work_base.`);
    return omegaRepo;
  });

const checkoutOf = (host: Host, row: Row, given: string | undefined, { hosts = {} }: Pipeline) =>
  Effect.gen(function* () {
    const dir = yield* given ? pathOn(host, "--polaris-dir", given) : configured(row.machine, { host, hosts });
    const otherwise =
      "name another in the settings or with --polaris-dir, or leave it as it is and test with --deploy-polaris";
    // Accept any commit here, since only a pull request says which one the checkout must contain.
    return yield* inspect(host, dir, row, { contains: "HEAD", otherwise });
  });

/** As in `make`, a deployment of our own stands in for the checkout in the settings, but not for one that was named. */
const rowFinding = (host: Host, row: Row, given: string | undefined, pipeline: Pipeline) =>
  Effect.gen(function* () {
    const theirs = yield* Effect.either(checkoutOf(host, row, given, pipeline));
    const own = theirs._tag === "Left" && !given ? yield* latestDeployed(host, row) : null;
    const polaris = own ?? (yield* theirs);
    yield* startPolaris(host, polaris);
    const note =
      theirs._tag === "Left"
        ? `${polaris.dir} serves for Polaris ${short(polaris.commit)}; any other commit needs --deploy-polaris again, or your own checkout. ${textOf(theirs.left)}`
        : yield* submoduleWarning(host, polaris.dir);
    const text = note ?? `${polaris.script}, at ${short(polaris.commit)}`;
    return { check: rowId(row), state: note ? "note" : "ok", text } satisfies Finding;
  }).pipe(Effect.catchAll((stop) => finding(rowId(row), Effect.fail(stop))));

/** E3SM-Unified, if the coupled tests are to run. */
function coupledFindings(host: Host, pipeline: Pipeline, { coupled }: JsonObject) {
  const building = Object.values(pipeline.targets).find(({ uses }) => uses === "cime.build");
  const unified = withVars(pipeline, building?.with?.unified);
  if (!Schema.is(Unified)(unified) || String(coupled).toLowerCase() === "none") return [];
  return [
    finding(
      "coupled",
      Effect.flatMap(cimeLoadScript(host, unified), (script) => cimeEnvironment(host, script)),
    ),
  ];
}

/** A machine's Omega clone and, for the rows that are to be run there, all that their builds need. */
function machineFindings(
  host: Host,
  pipeline: Pipeline,
  params: JsonObject,
): Effect.Effect<Finding[], never, Settings> {
  const options = Schema.decodeUnknownSync(Options)(params);
  const chosen = Array.isArray(params.rows) ? params.rows.map((row) => String(row).toLowerCase()) : [];
  const rows = rowsOn(pipeline, host.name).flatMap((row) => {
    const places: RowScopes = [rowId(row), row.machine, host.name];
    const isChosen = chosen.length === 0 || chosen.includes(places[0]);
    if (!isChosen || valueAt(options["not-run"], places)) return [];
    return rowFinding(host, row, valueAt(options["polaris-dir"], places), pipeline);
  });
  const fork = Effect.flatMap(Settings, ({ here }) =>
    Effect.map(here, (own) => (typeof params.fork === "string" && params.fork) || own.fork),
  );
  const forRows = [
    finding("git", gitVersion(host, "2.20", "cannot take over a purged worktree")),
    finding(
      "repositories",
      Effect.flatMap(fork, (url) => repositories(host, url)),
    ),
    finding("build shell", buildShell(host)),
    ...coupledFindings(host, pipeline, params),
  ];
  return Effect.all([finding("omega_repo", cloneOn(host)), ...(rows.length > 0 ? forRows : []), ...rows], together);
}

const gitVersion = (host: Host, least: string, lack: string) =>
  Effect.gen(function* () {
    const [version = ""] = /\d+\.\d+\S*/.exec((yield* host.exec("git --version")).stdout) ?? [];
    yield* insist(
      version.localeCompare(least, "en", { numeric: true }) >= 0,
      `Git ${version} ${lack}. Install ${least} or later.`,
    );
    return version;
  });

const reaching = (url: string) =>
  Effect.as(new Repository(process.cwd()).tips(url, ["refs/heads/develop"], 20), publicUrl(url));

/** What pinning, publishing and posting need of this computer. */
const requesterFindings = (host: Host): Effect.Effect<Finding[], Mistake | Failed | Waiting, Settings | Git | GitHub> =>
  Effect.gen(function* () {
    const settings = yield* (yield* Settings).here;
    const github = yield* GitHub;
    const api = Effect.flatMap(github.get(`/repos/${omegaProject}/pulls`, Schema.Array(Schema.Unknown)), (pulls) =>
      Effect.as(
        insist(pulls !== null, `GitHub does not know ${omegaProject}. Check GITHUB_API_URL.`),
        "pull requests can be read",
      ),
    );
    const login = Effect.mapBoth(github.get("/user", Schema.Struct({ login: Schema.String })), {
      onSuccess: (user) => `it posts as ${user?.login}`,
      onFailure: () =>
        new Failed({ reason: "No token works, so --post cannot. Set GH_TOKEN, or run `gh auth login`." }),
    });
    const noFork = new Failed({
      reason: `It is not set, so only a branch that is already pushed can be tested. Add "fork = git@github.com:USER/E3SM.git" to ${settings.file}.`,
    });
    return yield* Effect.all(
      [
        checkSpace(host, settings.workBase),
        finding("git", gitVersion(host, "2.38", "cannot merge without a checkout")),
        finding(
          "omega_repo",
          Effect.map(omegaClone(settings), ({ dir }) => dir),
        ),
        finding("upstream", reaching(omegaUrl)),
        settings.fork ? finding("fork", reaching(settings.fork)) : finding("fork", noFork, "note"),
        finding("GitHub", api),
        finding("token", login, "note"),
      ],
      together,
    );
  });

export const doctorPart = (pipeline: Pipeline): DoctorPart | undefined =>
  planOf(pipeline) && {
    // Other testers cover the machines on which this user has no account.
    hostsAreOptional: true,
    checkThisComputer: requesterFindings,
    checkHost: (host, params) => machineFindings(host, pipeline, params),
  };
