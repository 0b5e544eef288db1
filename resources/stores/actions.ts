// The actions:// store: versions of directories in the GitHub Actions cache.
import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { Failed, type Store, sha256 } from "../../graph/index.ts";
import { defaultRef, deleteEntry, type Entry, listEntries } from "./actions-listing.ts";
import { download, upload, whyUnavailable } from "./actions-service.ts";
import { replaceDirectory } from "./beside.ts";
import { idOf, timeAfter } from "./ids.ts";
import { entriesOf, pack, sizeOf } from "./pack.ts";
import { progressCounter, trying, verified } from "./transfer.ts";
import { unpack } from "./unpack.ts";

/** A version's notes, and the digest and size of its archive. */
const VersionRecord = Schema.Struct({
  digest: Schema.String,
  size: Schema.Number,
  notes: Schema.Record({ key: Schema.String, value: Schema.String }),
});
type VersionRecord = typeof VersionRecord.Type;

const longestName = 380;

/** How all keys of a name begin. The 1 is the format's version. An encoded name has no slash, so names cannot overlap. */
const prefixOf = (name: string): string => `omega-pipeline/1/${encodeURIComponent(name)}/`;
const filesKey = (name: string, id: string): string => `${prefixOf(name)}files/${id}/`;

/**
 * The default branch's entries of one name: `files/ID/` and `record/ID/DIGEST`. The newest record names the version in
 * use. They come from the REST API, because a look-up by prefix would prefer the run's own ref.
 */
class History {
  readonly entries: readonly (Entry & Record<"kind" | "version" | "digest", string>)[];

  constructor(
    readonly name: string,
    newestFirst: readonly Entry[],
  ) {
    this.entries = newestFirst.map((entry) => {
      const [kind = "", version = "", digest = ""] = entry.key.slice(prefixOf(name).length).split("/");
      return { ...entry, kind, version, digest };
    });
  }

  /** The id of the version in use, whose files may have expired. */
  inUse(): string | undefined {
    return this.entries.find(({ kind }) => kind === "record")?.version;
  }

  of(id: string, kind: "files" | "record"): History["entries"] {
    return this.entries.filter((entry) => entry.version === id && entry.kind === kind);
  }

  isWhole(id: string): boolean {
    return this.of(id, "files").length > 0 && this.of(id, "record").length > 0;
  }

  ids(): string[] {
    return [...new Set(this.entries.map(({ version }) => version))].sort().reverse();
  }

  record(id: string): Effect.Effect<VersionRecord, Failed> {
    return trying(`read ${this.name} in actions://`, async (signal) => {
      const [entry] = this.of(id, "record");
      if (!entry || !this.isWhole(id)) throw new Error(`it no longer has the version ${JSON.stringify(id)}`);
      const json = await text(download(entry.key, signal));
      if (sha256(json) !== entry.digest) throw new Error(`it is damaged: ${entry.key} has another digest`);
      return Schema.decodeUnknownSync(Schema.parseJson(VersionRecord))(json);
    });
  }
}

const refuse = (reason: string | false | undefined): Effect.Effect<void, Failed> =>
  reason ? new Failed({ reason }) : Effect.void;

export function actionsStore(url: string): Store {
  if (url !== "actions://") throw new Error(`${url} is not a store. Write actions:// with nothing after it.`);
  let ref: string | undefined;

  const historyOf = (name: string, access: "read" | "write") =>
    Effect.gen(function* () {
      yield* refuse(whyUnavailable(access));
      yield* refuse(
        encodeURIComponent(name).length > longestName &&
          `A name in actions:// has at most ${longestName} characters once URL-encoded. Shorten ${name}.`,
      );
      ref ??= yield* defaultRef;
      yield* refuse(
        access === "write" &&
          process.env.GITHUB_REF !== ref &&
          `Only a run on ${ref} can change actions://, and this one is on ${process.env.GITHUB_REF}. Run it there.`,
      );
      return new History(name, yield* listEntries(ref, prefixOf(name)));
    });

  /** Puts a version in use, and waits until readers can see that. */
  const publish = (name: string, id: string, record: VersionRecord) =>
    Effect.gen(function* () {
      // A key can be used only once, so the nonce gives a new key to a record that a rollback writes again.
      const json = JSON.stringify({ ...record, nonce: randomUUID() });
      const key = `${prefixOf(name)}record/${id}/${sha256(json)}`;
      yield* trying(`save ${name} in ${url}`, (signal) => upload(key, Readable.from([Buffer.from(json)]), signal));
      const isListed = yield* historyOf(name, "write").pipe(
        Effect.map((history) => history.isWhole(id) && history.entries.some((entry) => entry.key === key)),
        Effect.repeat({ until: (is) => is, schedule: Schedule.passthrough(Schedule.spaced("2 seconds")), times: 15 }),
      );
      yield* refuse(
        !isListed && `${url} took ${name} but does not list it. Check the cache's size limit, and run this again.`,
      );
    });

  const versionOf = (history: History, id: string) => Effect.map(history.record(id), ({ notes }) => ({ id, notes }));

  return {
    url,
    current: (name) =>
      Effect.flatMap(historyOf(name, "read"), (history) => {
        const id = history.inUse();
        return id && history.isWhole(id) ? versionOf(history, id) : Effect.succeed(null);
      }),
    versions: (name) =>
      Effect.flatMap(historyOf(name, "read"), (history) => {
        const ids = history.ids().filter((id) => history.isWhole(id));
        return Effect.forEach(ids, (id) => versionOf(history, id), { concurrency: 4 });
      }),
    fetch: (name, { id }, dir, progress) =>
      Effect.gen(function* () {
        const record = yield* (yield* historyOf(name, "read")).record(id);
        yield* trying(`fetch ${name} in ${url}`, (signal) => {
          const archive = verified(
            download(filesKey(name, id), signal),
            record,
            progressCounter(record.size, signal, progress),
          );
          return replaceDirectory(dir, (fresh) => unpack(archive, ".", fresh));
        });
      }),
    save: (name, dir, { notes }, progress) =>
      Effect.gen(function* () {
        const id = idOf(timeAfter((yield* historyOf(name, "write")).ids()), randomUUID());
        const content = yield* trying(`save ${name} in ${url}`, async (signal) => {
          const entries = entriesOf(dir);
          return upload(
            filesKey(name, id),
            pack(dir, entries, ".", progressCounter(sizeOf(entries), signal, progress)),
            signal,
          );
        });
        yield* publish(name, id, { ...content, notes });
        return { id, notes };
      }),
    use: (name, { id }) =>
      historyOf(name, "write").pipe(
        Effect.flatMap((history) => history.record(id)),
        Effect.flatMap((record) => publish(name, id, record)),
      ),
    remove: (name, { id }) =>
      Effect.gen(function* () {
        const history = yield* historyOf(name, "write");
        yield* refuse(id === history.inUse() && `cannot prune ${name} in ${url}: ${id} is in use`);
        yield* Effect.forEach([...history.of(id, "files"), ...history.of(id, "record")], deleteEntry);
      }),
  };
}
