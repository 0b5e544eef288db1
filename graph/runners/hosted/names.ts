// Opens a root for a pipeline. Each folder that uses a root signs in there, which shows when two have one name, and
// which names a folder had before it was copied or renamed.

import { homedir, hostname } from "node:os";
import { basename, posix } from "node:path";
import * as Effect from "effect/Effect";
import { isAnotherState } from "../../language/identity.ts";
import { type HostError, Mistake } from "../../model/errors.ts";
import { parseStored } from "../../model/json.ts";
import { isWithin } from "../../model/patterns.ts";
import { type Identity, type Pipeline, stateDirName } from "../../model/pipeline.ts";
import { sh } from "../../model/shell.ts";
import { localDisk } from "../../services/disk.ts";
import { fileNameFor } from "../../services/fs.ts";
import { type Host, type Hosts, openHost } from "../../services/host.ts";
import { AttemptStore } from "./attempt-store.ts";
import { shell } from "./runtime.ts";

interface Signature extends Pick<Identity, "name" | "folder"> {
  readonly format: 1;
  readonly computer: string;
  /** The pipeline file's name, its directory, and its state. */
  readonly file: string;
  readonly dir: string;
  readonly state: string;
  /** The way from the root to the pipeline's directory, if the root lies in it and is therefore copied with it. */
  readonly above: string | null;
}

export interface StoreOptions {
  readonly pipeline: Pipeline;
  readonly hosts: Hosts["Type"];
  /** Only look, and do not sign in. */
  readonly dryRun: boolean;
  /** A deputy works in the name of a folder on another computer. */
  readonly deputy?: unknown;
}

/** The state directory of a host under `hosts`, or of this computer. */
export const stateOn = ({ state }: Pipeline, name: string | undefined, { root }: Host): string =>
  name === undefined ? state : `${root}/${stateDirName}`;

/** The directory in which each folder that uses a root has a file. */
export const signaturesIn = (state: string): string => `${state}/pipelines`;

export const openStore = (
  { pipeline, hosts, dryRun, deputy }: StoreOptions,
  name: string | undefined,
): Effect.Effect<AttemptStore, HostError | Mistake> =>
  Effect.gen(function* () {
    const host = yield* openHost(hosts, pipeline, name);
    const state = stateOn(pipeline, name, host);
    const { name: own, folder } = pipeline.identity;
    const isInside = host.disk === localDisk && isWithin(host.root, pipeline.dir);
    const ours: Signature = {
      ...{ format: 1, name: own, folder, computer: `${hostname()} ${homedir()}` },
      ...{ file: basename(pipeline.file), dir: pipeline.dir, state: pipeline.state },
      above: isInside ? posix.relative(host.root, pipeline.dir) : null,
    };
    const listing = sh`[ ! -d ${state}/attempts ] || echo released; cat ${signaturesIn(state)}/* 2>/dev/null; true`;
    const lines = (yield* shell(host, listing)).split("\n");
    const signatures = lines.flatMap((line) => parseStored<Signature>(line, 1) ?? []);
    const isCopiedAlong = (other: Signature) => other.above !== null && other.above === ours.above;
    const isNeighbour = (other: Signature) =>
      !deputy &&
      !isCopiedAlong(other) &&
      other.computer === ours.computer &&
      other.dir !== ours.dir &&
      isAnotherState(ours.state, other.state);
    const rival = signatures.find((other) => other.name === own && isNeighbour(other));
    if (rival) {
      const message = `the pipeline in ${rival.dir} is also called ${own}, and uses ${host.root} on ${host.name} too. Give this one another name, with a line such as "name: ${own}-2", or another root.`;
      return yield* new Mistake({ message });
    }
    const former = signatures.filter(
      (other) => other.file === ours.file && !isNeighbour(other) && (other.folder === folder || isCopiedAlong(other)),
    );
    if (!dryRun && !deputy && !lines.includes(JSON.stringify(ours))) {
      yield* host.write(
        `${signaturesIn(state)}/${fileNameFor(`${own}.${folder}.${ours.file}`)}`,
        `${JSON.stringify(ours)}\n`,
      );
    }
    return new AttemptStore(
      host,
      state,
      [...new Set([own, ...former.map(({ name }) => name)])],
      lines.includes("released"),
      hosts.batchSystems,
    );
  });
