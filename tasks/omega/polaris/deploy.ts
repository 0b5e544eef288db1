// Makes and deploys a Polaris checkout of our own, for `--deploy-polaris`.
import * as Effect from "effect/Effect";
import { Failed, type Host, type HostError, type Stop, sh, type TaskContext } from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import { lastLines } from "../../builds/logs.ts";
import { gitFunctions } from "../../git/scripts.ts";
import { polarisUrls, short } from "../pins/names.ts";
import script from "./deploy.sh";
import { inspect, type Row } from "./inspect.ts";
import { cleanLogin, type Polaris } from "./invoke.ts";

/** A checkout that can serve, and the files without which it has to be chosen again. */
export interface UsableCheckout {
  readonly polaris: Polaris;
  readonly files: readonly string[];
}

/** Each row has a tree of its own, since a deployment rewrites the one environment in its tree. */
export const treeSuffix = ({ machine, compiler }: Row): string => `-${machine}_${compiler}`;

/** The checkout of our own that was last deployed for a row, if it can still serve. */
export const latestDeployed = (host: Host, row: Row): Effect.Effect<Polaris | null, HostError> =>
  Effect.gen(function* () {
    const { stdout } = yield* host.exec(sh`ls -dt ${host.root}/polaris/*${treeSuffix(row)}.ready`);
    const tree = stdout.split("\n")[0]?.slice(0, -".ready".length);
    if (!tree) return null;
    const checked = inspect(host, tree, row, { contains: "HEAD", otherwise: "add --deploy-polaris" });
    return yield* Effect.catchTag(checked, "Failed", () => Effect.succeed(null));
  });

/** Our own checkout of exactly one commit. Null if it is not deployed for the row and `mayDeploy` is false. */
export const ownCheckout = (
  { host, step, note }: TaskContext,
  row: Row,
  commit: string,
  mayDeploy: boolean,
): Effect.Effect<UsableCheckout | null, Stop, Settings> =>
  Effect.gen(function* () {
    const { machine, compiler, former } = row;
    const tree = `${host.root}/polaris/${commit.slice(0, 12)}${treeSuffix(row)}`;
    const [ready, begun] = [`${tree}.ready`, `${tree}.begun`];
    const checked = inspect(host, tree, row, { contains: commit, otherwise: "add --deploy-polaris" }).pipe(
      Effect.filterOrFail(
        (polaris) => polaris.commit === commit,
        () => new Failed({ reason: `${tree} has moved from ${short(commit)}. Add --deploy-polaris to put it back.` }),
      ),
      Effect.map((polaris) => ({ polaris, files: [ready, `${tree}/.git`, polaris.script] })),
    );
    // Finish a deployment that an earlier command began, even without `--deploy-polaris`.
    const underWay = (yield* host.stat(begun)) !== null;
    if (!underWay && (yield* host.stat(ready))) {
      const whole = yield* Effect.catchTag(checked, "Failed", () => Effect.succeed(null));
      if (whole) return whole;
    }
    if (!underWay && !mayDeploy) return null;

    note(`Deploying Polaris ${short(commit)} in ${tree}.`);
    // Do not mark a deployment that is under way: if it ends just now, the mark would start it again during its builds.
    if (!underWay) yield* host.write(begun, "");
    const urls = polarisUrls((yield* (yield* Settings).here).polarisFork).join("\n");
    const { status, log } = yield* step(`deploy-${commit.slice(0, 12)}`, {
      script: `${gitFunctions}clean_login() { ${cleanLogin} "$@"; }\n${script}`,
      // All trees share the clone.
      lock: "polaris-deploy",
      env: { tree, ready, begun, commit, urls, machine, compiler, former: former ?? "" },
    });
    yield* host.exec(sh`rm -f ${begun}`);
    if (status === 0 && (yield* host.stat(ready))) return yield* checked;
    return yield* new Failed({
      reason: `Could not deploy Polaris ${short(commit)} in ${tree}. Mend what the log shows, and use --deploy-polaris again.`,
      detail: yield* lastLines(host, log),
      log,
    });
  });
