// The file:// store: versions of directories as archives on a disk.
import { randomUUID } from "node:crypto";
import { createReadStream, mkdirSync, readdirSync, renameSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { fileNameFor, ifThere, readIfThere, type Store, type Version } from "../../graph/index.ts";
import { beside, contains, replaceDirectory } from "./beside.ts";
import { idOf, isId, timeAfter } from "./ids.ts";
import { entriesOf, pack, sizeOf } from "./pack.ts";
import { chunkSize, Digester, progressCounter, trying, verified } from "./transfer.ts";
import { unpack } from "./unpack.ts";

const Description = Schema.parseJson(
  Schema.Struct({
    format: Schema.Literal(1),
    digest: Schema.String,
    size: Schema.Number,
    notes: Schema.Record({ key: Schema.String, value: Schema.String }),
  }),
);

const archiveFile = "content.tar.gz";
const descriptionFile = "version.json";

/** A name's directory has a directory for each version, and the file `current` with the id of the one in use. */
class History {
  constructor(readonly dir: string) {}

  ids(): string[] {
    return (ifThere(() => readdirSync(this.dir)) ?? []).filter(isId).sort().reverse();
  }

  current(): string | undefined {
    return readIfThere(join(this.dir, "current"))?.trim();
  }

  /** Undefined if the description is gone or cannot be understood. */
  #description(id: string): typeof Description.Type | undefined {
    const text = isId(id) ? readIfThere(join(this.dir, id, descriptionFile)) : null;
    return Option.getOrUndefined(Schema.decodeUnknownOption(Description)(text));
  }

  describe(id: string): typeof Description.Type {
    const description = this.#description(id);
    if (description) return description;
    const problem = this.ids().includes(id)
      ? `${join(this.dir, id, descriptionFile)} is damaged, or was written by a later omega-pipeline`
      : `it has no version ${JSON.stringify(id)}`;
    throw new Error(`${problem}. Save it again, or roll back to another version.`);
  }

  /** A version with a damaged description is listed without notes, so that it can still be replaced or removed. */
  version(id: string): Version {
    return { id, notes: this.#description(id)?.notes ?? {} };
  }

  inScratch<A>(use: (scratch: string) => Promise<A>): Promise<A> {
    return beside(join(this.dir, "version"), use);
  }

  async use(id: string, scratch: string): Promise<void> {
    this.describe(id);
    await writeFile(join(scratch, "current"), `${id}\n`, { flush: true });
    renameSync(join(scratch, "current"), join(this.dir, "current"));
  }
}

export function directoryStore(url: string): Store {
  if (!/^file:\/\/(localhost)?\/[^?#]*$/.test(url)) {
    throw new Error(
      `${url} is not a directory's address. Write file:// and an absolute path, as in file:///srv/store.`,
    );
  }
  const root = resolve(fileURLToPath(url));
  const on = <A>(verb: string, name: string, body: (history: History, signal: AbortSignal) => Promise<A>) =>
    trying(`${verb} ${name} in ${url}`, async (signal) => {
      // A mistyped path or an unmounted disk must not pass for a store that has no baseline yet.
      if (!ifThere(() => statSync(root).isDirectory())) {
        throw new Error(`${root} is not a directory. Check the path and its disk, or start a new store with mkdir.`);
      }
      return body(new History(join(root, fileNameFor(name))), signal);
    });
  const refuseOverlap = (dir: string): void => {
    if (contains(dir, root) || contains(root, dir)) throw new Error(`${dir} and the store overlap. Keep them apart.`);
  };
  return {
    url,
    current: (name) =>
      on("look up", name, async (history) => {
        const id = history.current();
        return id === undefined ? null : history.version(id);
      }),
    versions: (name) => on("list", name, async (history) => history.ids().map((id) => history.version(id))),
    fetch: (name, { id }, dir, progress) =>
      on("fetch", name, async (history, signal) => {
        refuseOverlap(dir);
        const content = history.describe(id);
        await replaceDirectory(dir, (fresh) => {
          const archive = createReadStream(join(history.dir, id, archiveFile), { highWaterMark: chunkSize });
          return unpack(verified(archive, content, progressCounter(content.size, signal, progress)), ".", fresh);
        });
      }),
    save: (name, dir, { notes }, progress) =>
      on("save", name, async (history, signal) => {
        refuseOverlap(dir);
        const entries = entriesOf(dir);
        return history.inScratch(async (scratch) => {
          const fresh = join(scratch, "version");
          mkdirSync(fresh);
          const digester = new Digester();
          const archive = pack(dir, entries, ".", progressCounter(sizeOf(entries), signal, progress));
          await writeFile(join(fresh, archiveFile), digester.pass(archive), { flush: true });
          const description = JSON.stringify({ format: 1, ...digester.content, notes });
          await writeFile(join(fresh, descriptionFile), description, { flush: true });
          signal.throwIfAborted();
          const id = idOf(timeAfter(history.ids()), randomUUID());
          renameSync(fresh, join(history.dir, id));
          await history.use(id, scratch);
          return { id, notes };
        });
      }),
    use: (name, { id }) => on("roll back", name, (history) => history.inScratch((scratch) => history.use(id, scratch))),
    remove: (name, { id }) =>
      on("prune", name, async (history) => {
        if (id === history.current()) throw new Error(`${id} is in use`);
        if (!history.ids().includes(id)) return;
        await history.inScratch(async (scratch) => renameSync(join(history.dir, id), join(scratch, id)));
      }),
  };
}
