// Lists the runs, baselines and worktrees in a work_base, for `clean`.
import * as Effect from "effect/Effect";
import {
  type Candidate,
  type Host,
  type HostError,
  Hosts,
  indexBy,
  type Layout,
  type Mistake,
  namesIn,
  type Pipeline,
  sh,
  together,
} from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import { lastNights } from "../history/last-night.ts";
import type { Nightly } from "../history/values.ts";
import { rowsIn } from "../plan/table-rows.ts";
import { configured } from "../polaris/checkout.ts";
import { treeSuffix } from "../polaris/deploy.ts";
import type { OpenPulls } from "./cited.ts";
import { withContents } from "./contents.ts";
import { removingWorktree, treesIn, unrecognised } from "./trees.ts";

const runName = /^((?:polaris_)?pr\d+)-([0-9a-f]{7})(\.[\w.-]+)?$/;
const siblingName = /^polaris-pr\d+-[0-9a-f]{7}/;
const baselineName = /^.+_polaris-([0-9a-f]{7})_omega-[0-9a-f]{7}(\.[\w.-]+)?$/;

/**
 * The clones that the settings name, which must stay. `keptFor` keeps a Polaris commit's baselines if a checkout may be
 * at it.
 */
const checkoutsOn = (host: Host, site: string | undefined, { hosts = {} }: Pipeline) =>
  Effect.gen(function* () {
    const machines = hosts[site ?? ""]?.machines ?? [];
    const { polarisMain, omegaRepo } = yield* (yield* Settings).on(host);
    const named = yield* Effect.forEach(machines, (machine) =>
      Effect.orElseSucceed(configured(machine, { host, hosts }), () => null),
    );
    const headOf = (dir: string | null) =>
      Effect.map(
        host.exec(sh`[ -e ${dir ?? ""}/.git ] && git -C ${dir ?? ""} rev-parse --verify HEAD`),
        ({ status, stdout }) => ({
          dir,
          head: dir && status === 0 ? stdout : null,
        }),
      );
    const checkouts = yield* Effect.forEach(
      new Set([...named, ...(polarisMain ? [polarisMain] : [])]),
      headOf,
      together,
    );
    const keptFor = (commit: string): string | undefined => {
      const at = checkouts.find(({ head }) => head?.startsWith(commit));
      if (at) return `${at.dir} is at its Polaris commit`;
      const unread = checkouts.find(({ head }) => head === null);
      return unread && `it may serve ${unread.dir ?? "the Polaris checkout"}, whose commit cannot be read`;
    };
    const clones = [omegaRepo, ...checkouts.flatMap(({ dir }) => dir ?? [])];
    return { keptFor, claims: clones.map((path) => ({ path, why: "the settings name it" })) };
  });

/**
 * An open pull request's runs may have reports that are yet to be posted. Only a run of its present head replaces them,
 * and only if it has rows of its own: after a push of docs alone, its reports rest on an earlier run.
 */
const runsStillWanted = (host: Host, root: string, names: readonly string[], heads: OpenPulls["heads"]) =>
  Effect.gen(function* () {
    const runs = names.flatMap((name) => {
      const [, pull = "", commit = ""] = runName.exec(name) ?? [];
      const head = heads.get(pull);
      return head ? [{ path: `${root}/${name}`, pull, isOfHead: head.startsWith(commit) }] : [];
    });
    const hasRows = ({ path }: { path: string }) =>
      Effect.map(namesIn(host, path), (found) => found.some((name) => !/^(lint$|report_)/.test(name)));
    const replacing = yield* Effect.filter(
      runs.filter(({ isOfHead }) => isOfHead),
      hasRows,
      together,
    );
    return runs
      .filter(({ pull, isOfHead }) => isOfHead || !replacing.some((each) => each.pull === pull))
      .map(({ path, pull }) => ({ path, why: `${pull.replace("_", " ").replace("pr", "pull request ")} is open` }));
  });

/** Whether the next night starts from this shared run, or compares with it. Any number of quiet nights may come first. */
function servesNextNight(name: string, { row, polaris, commits, pin }: Nightly): boolean {
  const needed = [commits.findLast(({ state }) => state === "ran")?.commit ?? pin.commit, pin.commit];
  const isOf = (omega: string) => name.includes(`_polaris-${polaris.slice(0, 7)}_omega-${omega.slice(0, 7)}`);
  return name.startsWith(row.replace(/\/.*/, "_")) && needed.some(isOf);
}

const layoutOf = (host: Host, root: string, site: string | undefined, pipeline: Pipeline, { heads }: OpenPulls) =>
  Effect.gen(function* () {
    const folders = ["baselines", "omega", "polaris"] as const;
    const [top = [], baselines = [], omega = [], polaris = []] = yield* Effect.forEach(
      [root, ...folders.map((folder) => `${root}/${folder}`)],
      (dir) => namesIn(host, dir),
      together,
    );
    const { keptFor, claims } = yield* checkoutsOn(host, site, pipeline);
    const nights = yield* lastNights(pipeline.state);
    const atTop = (name: string): Candidate => {
      const path = `${root}/${name}`;
      if (siblingName.test(name))
        return { path, kind: "other", why: "", keep: "it belongs to Polaris's update testing" };
      if (!runName.test(name)) return unrecognised(path);
      const removal = `${removingWorktree(`${path}/lint/omega`)}\n${sh`discard ${path}`}`;
      const isOpen = heads.has(runName.exec(name)?.[1] ?? "");
      const why = isOpen ? "its pull request has a run of a newer head" : "no open pull request has it or cites it";
      return { path, kind: "run", why, removal };
    };
    const baseline = (name: string): Candidate => {
      const path = `${root}/baselines/${name}`;
      const commit = baselineName.exec(name)?.[1];
      if (!commit) return unrecognised(path);
      const forNight = nights.some((night) => servesNextNight(name, night)) ? "the next nightly needs it" : undefined;
      return { path, kind: "baseline", why: "no checkout or kept run uses it", keep: keptFor(commit) ?? forNight };
    };
    const deployments = indexBy(polaris, (name) => [name.slice(0, 12)]);
    const deployedAt = (commit: string) => deployments([commit.slice(0, 12)]).map((name) => `${root}/polaris/${name}`);
    const homes = [
      ...top.filter((name) => !folders.some((folder) => folder === name)).map(atTop),
      ...baselines.map(baseline),
    ];
    const found = yield* Effect.all(
      [
        withContents(host, homes, deployedAt),
        treesIn(host, `${root}/omega`, omega),
        treesIn(host, `${root}/polaris`, polaris, rowsIn(pipeline).map(treeSuffix)),
      ],
      together,
    );
    return { root, candidates: found.flat(), claims: [...claims, ...(yield* runsStillWanted(host, root, top, heads))] };
  });

/** This computer's work_base, where reports lie, unless it is that of one of the pipeline's hosts. */
const ownWorkBase = ({ hosts: specs = {} }: Pipeline) =>
  Effect.gen(function* () {
    const hosts = yield* Hosts;
    const settings = yield* (yield* Settings).optional;
    for (const [name, spec] of Object.entries(specs)) {
      if ((yield* hosts.locate(name, spec)) === "here" && !settings?.hosts[name]?.home) return undefined;
    }
    return settings?.workBase;
  });

/** What lies in a work_base: runs, baselines and worktrees, ours or those of Polaris's own utility. */
export const workBaseOn = (
  host: Host,
  site: string | undefined,
  pipeline: Pipeline,
  pulls: OpenPulls,
): Effect.Effect<Layout, HostError | Mistake, Settings | Hosts> =>
  Effect.gen(function* () {
    const root = site === undefined ? yield* ownWorkBase(pipeline) : host.root;
    if (root === undefined) return { root: pipeline.state, candidates: [] };
    const layout = yield* layoutOf(host, root, site, pipeline, pulls);
    if (site !== undefined || (yield* namesIn(host, `${root}/.omega-pipeline/records`)).length === 0) return layout;
    // A machine that is not among our hosts works on this disk. Only it can tell what is running, so keep everything.
    const keep = "a machine works here; run clean on it";
    return { ...layout, candidates: layout.candidates.map((candidate) => ({ ...candidate, keep })) };
  });
