// Installs this program on hosts and starts a deputy on each.
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import {
  call,
  commandLine,
  exportsOf,
  type Host,
  type HostError,
  Hosts,
  hasExpression,
  isHere,
  isSettled,
  Journal,
  keptRecord,
  type Mistake,
  many,
  memo,
  type Outcome,
  openHost,
  type Pipeline,
  type Request,
  sh,
  sha256,
  splitSelector,
  stateDirName,
  stepProgram,
  variablesNamed,
  variablesRead,
} from "../../graph/index.ts";
import { Settings } from "../../resources/settings.ts";
import { bundleDir, entryFile } from "../boot/package.ts";
import { type Brief, callerPrefix, deputiesIn } from "./brief.ts";

/** The variables that the pipeline reads and that a shell can pass on. */
const exportable = ({ variables }: Pipeline): Record<string, string> =>
  Object.fromEntries(Object.entries(variablesRead(variables)).filter(([name]) => /^\w+$/.test(name)));

/** Where docs/omega/machines.md installs Node, which need not be on PATH. */
const ownNode = ".local/omega-pipeline-node/bin/node";
const isRecent =
  "const [a, b] = process.versions.node.split('.'); if (a > 20 || (a == 20 && b >= 12)) console.log(process.execPath)";

/** Hands hosts' work to copies of this program there, for `--detach`. */
export class Handover {
  readonly #nodes = new Map<string, Effect.Effect<string | undefined, HostError>>();

  constructor(private readonly pipeline: Pipeline) {}

  /** The path of a Node that can run the bundle on a host. */
  nodeOn(host: Host): Effect.Effect<string | undefined, HostError> {
    if (isHere(host)) return Effect.succeed(process.execPath);
    const search = () => host.exec(sh`for node in node ~/${ownNode}; do "$node" -e ${isRecent}; done`);
    const first = ({ stdout }: { stdout: string }) => /^\/.*/m.exec(stdout)?.[0];
    return memo(this.#nodes, host.name, () => Effect.runSync(Effect.cached(Effect.map(search(), first))));
  }

  /** Copies the bundle to a host, once for each build of it, and returns its entry file there. */
  #install(host: Host, state: string): Effect.Effect<string, HostError> {
    return Effect.gen(function* () {
      const names = [
        "omega-pipeline.js",
        "package.json",
        // Leave out the directory of bytecode, which serves only this computer.
        ...readdirSync(join(bundleDir, "chunks"), { withFileTypes: true }).flatMap((entry) =>
          entry.isFile() ? `chunks/${entry.name}` : [],
        ),
      ];
      const files = names.map((name) => [name, readFileSync(join(bundleDir, name), "utf8")] as const);
      const dir = `${state}/bundles/${sha256(JSON.stringify(files)).slice(0, 16)}`;
      // Scratch file systems are purged file by file, so check for every file of the bundle.
      const copy = ([name, text]: readonly [string, string]) =>
        Effect.flatMap(host.stat(`${dir}/${name}`), (stat) =>
          stat ? Effect.void : host.write(`${dir}/${name}`, text),
        );
      yield* Effect.forEach(files, copy, {
        concurrency: "unbounded",
      });
      return `${dir}/omega-pipeline.js`;
    });
  }

  #brief(
    host: Host,
    home: string,
    request: Request,
    outcomes: readonly Outcome[],
  ): Effect.Effect<Brief, Mistake, Hosts | Settings> {
    const { pipeline } = this;
    const { name, root } = host;
    // The deputy does not run this computer's task kinds, so it is told what they have asked for.
    const asked = outcomes.flatMap(({ target, links = [] }) =>
      pipeline.targets[splitSelector(target)[0]]?.["may-need"] ? links : [],
    );
    const elsewhere = outcomes.filter((outcome) => outcome.host !== name && isSettled(outcome));
    return Effect.map(
      Effect.all([
        Effect.flatMap(Settings, ({ optional }) => Effect.orElseSucceed(optional, () => null)),
        Effect.flatMap(Hosts, (hosts) => hosts.settled(name, pipeline.hosts?.[name] ?? {})),
      ]),
      ([settings, spec]): Brief => ({
        format: 1,
        host: name,
        pipeline: {
          ...pipeline,
          state: `${home}/state`,
          hosts: { ...pipeline.hosts, [name]: { ...spec, transport: "local", root } },
        },
        settings: settings && {
          ...settings,
          hosts: {
            [name]: { transport: "local", home: isHere(host) ? undefined : host.env.HOME },
          },
        },
        goals: [...request.goals, ...asked],
        params: request.params,
        subject: request.subject,
        rerun: outcomes.filter(({ rerunOwed }) => rerunOwed).map(({ target }) => target),
        jobs: request.jobs,
        failFast: request.failFast,
        variables: Object.keys(exportable(pipeline)),
        sent: Object.fromEntries(request.detach?.sent ?? []),
        globs: Object.fromEntries(request.globs),
        kept: Object.fromEntries(
          outcomes.flatMap(({ host, key = "" }) => {
            const record = host === name && keptRecord(pipeline, root, key);
            return record ? [[key, record]] : [];
          }),
        ),
        known: Object.fromEntries(elsewhere.map((outcome) => [outcome.target, outcome])),
      }),
    );
  }

  #start(
    name: string,
    request: Request,
    outcomes: readonly Outcome[],
  ): Effect.Effect<string, HostError | Mistake, Hosts | Settings> {
    return Effect.gen(this, function* () {
      const { pipeline } = this;
      const hosts = yield* Hosts;
      const host = yield* openHost(hosts, pipeline, name);
      const state = `${host.root}/${stateDirName}`;
      const step = `${deputiesIn(state)}/${randomBytes(6).toString("hex")}`;
      const entry = isHere(host) ? entryFile : yield* this.#install(host, state);
      yield* host.write(`${step}/brief.json`, JSON.stringify(yield* this.#brief(host, step, request, outcomes)));
      const script = commandLine([
        (yield* this.nodeOn(host)) ?? "node",
        entry,
        "deputy",
        `${step}/brief.json`,
        ...request.gates,
      ]);
      yield* host.write(`${step}/state/journal`, new Journal(pipeline.state).text);
      const program = stepProgram({ step, who: "make --detach", script, cwd: host.root });
      const hosted = Object.values(pipeline.targets).filter(({ on = "" }) => on === name || hasExpression(on));
      // Pass the caller's variables under a prefix, so that its PATH or HOME cannot replace the host's.
      const read = Object.entries(exportable(pipeline)).map(([variable, value]) => [callerPrefix + variable, value]);
      const passed = {
        ...variablesNamed(hosted.flatMap((target) => many(target["pass-env"]))),
        ...Object.fromEntries(read),
      };
      yield* call(
        host,
        `${exportsOf(passed)}${sh`start ${step} ${program} ${Object.keys(passed)}`} ${hosts.batchSystems.submitVariables}`,
      );
      return `${name} goes on by itself; its log is ${step}/log`;
    });
  }

  /** Starts a deputy on each host whose work the engine left to one, and returns a line about each. */
  startAll(
    request: Request,
    outcomes: readonly Outcome[],
  ): Effect.Effect<string[], HostError | Mistake, Hosts | Settings> {
    if (request.failFast && outcomes.some(({ state }) => state === "failed")) return Effect.succeed([]);
    const hosts = new Set(outcomes.flatMap(({ host, handedOver }) => (handedOver && host) || []));
    return Effect.forEach(hosts, (name) => this.#start(name, request, outcomes), { concurrency: "unbounded" });
  }
}
