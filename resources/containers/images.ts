// Finds or pulls a container image on a host, and gives its digest.
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import {
  type ContainerSpec,
  Failed,
  fileNameFor,
  type Host,
  type HostError,
  Mistake,
  type Output,
  sh,
  stateDirName,
  suggest,
} from "../../graph/index.ts";
import { expandPath } from "../settings-file.ts";
import type { Engine } from "./commands.ts";

export interface Image {
  readonly engine: Engine;
  /** What the engine is told to run, which no moving tag can change. */
  readonly reference: string;
  readonly digest: string;
}

/** Where there is podman-hpc there is also a podman, whose images the compute nodes cannot see. */
const engines: readonly Engine[] = ["podman-hpc", "docker", "podman", "apptainer", "bwrap"];

const lastLine = ({ stderr, stdout }: Output): string => (stderr.trim() || stdout.trim()).split("\n").at(-1) ?? "";

/** Whether the engine is not installed, or cannot reach its daemon. */
const isUnusable = (output: Output): boolean =>
  output.status === 127 ||
  /(cannot|failed to) connect to|daemon (is )?running|permission denied while trying to connect/i.test(output.stderr);

const pullFailure = (image: string, output: Output) =>
  new Failed({ reason: `cannot pull ${image}: ${lastLine(output)}. Check its name, your login and the network` });

/** Finds or pulls an image with Docker or Podman. Null if it is absent, and undefined if the engine does not work. */
const fromDaemon = (
  host: Host,
  engine: Engine,
  { image, pull }: ContainerSpec,
): Effect.Effect<Image | null | undefined, HostError> =>
  Effect.gen(function* () {
    const inspect = Effect.suspend(() =>
      host.exec(sh`${engine} image inspect --format ${"{{json .RepoDigests}} {{.Id}}"} ${image}`),
    );
    let found = yield* inspect;
    if (isUnusable(found)) return undefined;
    if (pull === "always" || (found.status !== 0 && pull === "missing")) {
      const pulled = yield* host.exec(sh`${engine} pull ${image}`);
      if (pulled.status !== 0) return yield* pullFailure(image, pulled);
      found = yield* inspect;
    }
    const named = found.stdout.match(/[^\s"[\],]+@sha256:[0-9a-f]{64}/g) ?? [];
    const repository = image.replace(/@.*|:[^/]*$/, "");
    const id = /[0-9a-f]{64}/.exec(found.stdout)?.[0];
    const digest = named.find((each) => each.includes(`${repository}@`)) ?? named[0] ?? (id && `sha256:${id}`);
    return found.status === 0 && digest ? { engine, reference: digest, digest } : null;
  });

/** An Apptainer image file. It has gigabytes, so its hash is cached until the file's signature changes. */
const fromFile = (host: Host, file: string): Effect.Effect<Image | null, HostError> =>
  Effect.gen(function* () {
    const stat = yield* host.stat(file);
    if (!stat) return null;
    const note = `${host.root}/${stateDirName}/images/${fileNameFor(file)}.hash`;
    const [signature, known] = (yield* host.read(note))?.split("\n") ?? [];
    const hash = signature === stat.signature ? known : yield* host.hash(file);
    if (signature !== stat.signature) yield* host.write(note, `${stat.signature}\n${hash}`);
    return { engine: "apptainer", reference: file, digest: `sha256:${hash}` };
  });

const fromApptainer = (
  host: Host,
  { image, pull }: ContainerSpec,
): Effect.Effect<Image | null | undefined, HostError> =>
  Effect.gen(function* () {
    if ((yield* host.exec("command -v apptainer")).status !== 0) return undefined;
    const file = `${host.root}/${stateDirName}/images/${fileNameFor(image)}.sif`;
    if (pull === "always" || (pull === "missing" && !(yield* host.stat(file)))) {
      const pulled = yield* host.exec(
        sh`mkdir -p ${posix.dirname(file)} && apptainer pull --force ${file}.$$ ${`docker://${image}`} && mv ${file}.$$ ${file}`,
      );
      if (pulled.status !== 0) return yield* pullFailure(image, pulled);
    }
    return yield* fromFile(host, file);
  });

/** A directory is run by bubblewrap, a `.sif` file by Apptainer, and a name by the first engine that works. */
export const findImage = (
  host: Host,
  spec: ContainerSpec,
  hashTree: (dir: string) => Effect.Effect<string, HostError>,
): Effect.Effect<Image | null, HostError | Mistake> =>
  Effect.gen(function* () {
    const { image, engine } = spec;
    if (engine && !engines.some((each) => each === engine)) {
      return yield* new Mistake({ message: `${engine} is not a container engine. ${suggest(engine, engines)}` });
    }
    if (/^[./~]|\.sif$/.test(image) || engine === "bwrap") {
      const path = image.startsWith("~") ? expandPath(image, host.env) : posix.resolve(host.root, image);
      const type = (yield* host.stat(path))?.type;
      if (!type)
        return yield* new Failed({
          reason: `the image ${path} does not exist. Correct the path, or need the target that makes it`,
        });
      return type === "file"
        ? yield* fromFile(host, path)
        : { engine: "bwrap", reference: path, digest: `sha256:${yield* hashTree(path)}` };
    }
    const candidates = engines.filter((each) => (engine ? each === engine : each !== "bwrap"));
    for (const each of candidates) {
      const found = yield* each === "apptainer" ? fromApptainer(host, spec) : fromDaemon(host, each, spec);
      if (found !== undefined) return found;
    }
    return yield* new Failed({
      reason: `${host.name} has no working ${candidates.join(" or ")} to run ${image}. Install one, or start its daemon`,
    });
  });
