// Turns a directory into an OCI artifact's layers and manifest, and back.
import { mkdirSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { basename, dirname, join, posix, resolve } from "node:path";
import { Readable } from "node:stream";
import * as Schema from "effect/Schema";
import type { Progress, Saving, Version } from "../../graph/index.ts";
import { idOf } from "./ids.ts";
import { contentOf, type Entry, entriesOf, pack, sizeOf } from "./pack.ts";
import { digestOf, manifestType, type Registry } from "./registry.ts";
import { type Bytes, type Content, inParallel, measure, progressCounter } from "./transfer.ts";
import { extract, makeSymlinks, pathWithin, type Symlinks } from "./unpack.ts";

const artifactType = "application/vnd.omega-pipeline.directory.v1";
const layerType = "application/vnd.oci.image.layer.v1.tar";
const titleKey = "org.opencontainers.image.title";
const createdKey = "org.opencontainers.image.created";
const unpackKey = "io.deis.oras.content.unpack";
const nameKey = "omega-pipeline.name";
const notePrefix = "omega-pipeline.note.";

/** Keeps a manifest far below the 4 MB that registries accept. */
const mostFileLayers = 1000;

const annotations = Schema.optionalWith(Schema.Record({ key: Schema.String, value: Schema.String }), {
  default: () => ({}),
});
const Layer = Schema.Struct({
  digest: Schema.String.pipe(Schema.pattern(/^sha256:[0-9a-f]{64}$/)),
  size: Schema.NonNegativeInt,
  annotations,
});
type Layer = typeof Layer.Type;
const Manifest = Schema.parseJson(
  Schema.Struct({ artifactType: Schema.optional(Schema.String), layers: Schema.NonEmptyArray(Layer), annotations }),
);

/** A directory in a registry, laid out as oras does it. */
export interface Artifact {
  readonly manifest: Buffer;
  /** The version's id is computed from the manifest, so an artifact that oras pushed has one too. */
  readonly version: Version;
  readonly layers: readonly Layer[];
}

const titleOf = (layer: Layer): string => layer.annotations[titleKey] ?? "";
const isArchive = (layer: Layer): boolean => layer.annotations[unpackKey] === "true";

export function artifactOf(manifest: Buffer): Artifact {
  const parsed = Schema.decodeUnknownOption(Manifest)(String(manifest));
  if (parsed._tag === "None" || !parsed.value.layers.every(titleOf)) {
    throw new Error("its tag names something other than files as oras pushes them");
  }
  const { layers, annotations, artifactType: type } = parsed.value;
  if (type?.startsWith("application/vnd.omega-pipeline.") && type !== artifactType) {
    throw new Error("it was saved by a later omega-pipeline");
  }
  const id = idOf(new Date(Date.parse(annotations[createdKey] ?? "") || 0), digestOf(manifest).slice("sha256:".length));
  const notes = Object.entries(annotations).flatMap(([key, text]) =>
    key.startsWith(notePrefix) ? [[key.slice(notePrefix.length), text]] : [],
  );
  return { manifest, layers, version: { id, notes: Object.fromEntries(notes) } };
}

/** The directory to leave off the layers' names: the title of the only archive if all layers lie within it, else `.`. */
function rootOf(layers: readonly Layer[]): string {
  const [root, ...others] = layers.filter(isArchive).map(titleOf);
  const holdsAll = layers.every((layer) => posix.join(titleOf(layer), "/").startsWith(posix.join(root ?? "", "/")));
  return root && others.length === 0 && holdsAll ? root : ".";
}

/** Downloads an artifact's layers into an empty directory. */
export async function pull(
  registry: Registry,
  { layers }: Artifact,
  dir: string,
  signal: AbortSignal,
  progress?: Progress,
): Promise<void> {
  const count = progressCounter(sizeOf(layers), signal, progress);
  const root = rootOf(layers);
  const links = await inParallel(layers, async (layer): Promise<Symlinks> => {
    const bytes = registry.download(layer, count);
    if (isArchive(layer)) return extract(bytes, root, dir);
    const path = join(dir, pathWithin(root, titleOf(layer)));
    mkdirSync(dirname(path), { recursive: true });
    await writeFile(path, bytes, { flag: "wx" });
    return new Map();
  });
  makeSymlinks(new Map(links.flatMap((some) => [...some])), dir);
}

/** The files that get a layer each. Such a layer has no mode, so programs stay in the archive. */
const filesWithOwnLayer = (entries: readonly Entry[]): Entry[] =>
  entries
    .filter(({ size, mode }) => size > 0 && !(mode & 0o100))
    .sort((a, b) => b.size - a.size)
    .slice(0, mostFileLayers);

/** Uploads a directory's blobs, and returns their layers. */
export async function push(
  registry: Registry,
  dir: string,
  { incremental }: Saving,
  signal: AbortSignal,
  progress?: Progress,
): Promise<Layer[]> {
  const entries = entriesOf(dir);
  const title = basename(resolve(dir));
  const count = progressCounter(sizeOf(entries), signal, progress);
  async function send(size: number, read: (count: (bytes: number) => void) => Bytes): Promise<Content> {
    let counted = 0;
    // Bytes that are read again, for another try, are not counted again.
    const open = (): Bytes => {
      let at = 0;
      return read((bytes) => {
        at += bytes;
        count(Math.max(0, at - counted));
        counted = Math.max(counted, at);
      });
    };
    const known = incremental && (await measure(read(() => signal.throwIfAborted())));
    if (!known || !(await registry.has(known))) return registry.upload(open);
    count(size);
    return known;
  }
  const files = new Set(incremental ? filesWithOwnLayer(entries) : []);
  const rest = entries.filter((entry) => !files.has(entry));
  return inParallel([null, ...files], async (file): Promise<Layer & { mediaType: string }> => {
    const { digest, size } = await send(file?.size ?? sizeOf(rest), (count) =>
      file ? contentOf(dir, file, count) : pack(dir, rest, title, count),
    );
    return file
      ? { mediaType: layerType, digest, size, annotations: { [titleKey]: `${title}/${file.path}` } }
      : { mediaType: `${layerType}+gzip`, digest, size, annotations: { [titleKey]: title, [unpackKey]: "true" } };
  });
}

/** Builds the manifest for uploaded layers, and uploads its empty config. The caller uploads the manifest by tagging it. */
export async function makeArtifact(
  registry: Registry,
  layers: readonly Layer[],
  name: string,
  notes: Version["notes"],
  created: Date,
): Promise<Artifact> {
  const empty = Buffer.from("{}");
  const config = { mediaType: "application/vnd.oci.empty.v1+json", digest: digestOf(empty), size: empty.length };
  if (!(await registry.has(config))) await registry.upload(() => Readable.from([empty]));
  const annotations = {
    [createdKey]: created.toISOString(),
    // Two names must not share a manifest, since deleting it takes all of its tags.
    [nameKey]: name,
    ...Object.fromEntries(Object.entries(notes).map(([key, text]) => [notePrefix + key, text])),
  };
  const manifest = { schemaVersion: 2, mediaType: manifestType, artifactType, config, layers, annotations };
  return artifactOf(Buffer.from(JSON.stringify(manifest)));
}
