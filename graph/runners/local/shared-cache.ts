// The stores that `--store` names, as a cache of plain targets.

import { mkdtempSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Command } from "../../build/command.ts";
import { endingOf } from "../../build/ending.ts";
import { attempting, Failed, type Mistake, reasonOf, type Stop, type Waiting } from "../../model/errors.ts";
import { hashIn } from "../../model/files.ts";
import type { Json } from "../../model/json.ts";
import type { Key } from "../../model/key.ts";
import { covers, splitPatterns, tidy, unquote } from "../../model/patterns.ts";
import { type ResultRecord, recordOf, recordPath, resultWith } from "../../model/record.ts";
import { changedTool, type Tools } from "../../model/tools.ts";
import { localDisk } from "../../services/disk.ts";
import { creating, writeAtomically } from "../../services/fs.ts";
import { listNow } from "../../services/local-files.ts";
import type { SharedStores } from "../../services/runner.ts";
import { Slots } from "../../services/slots.ts";
import type { Store, Version } from "../../services/store.ts";
import type { ResolvedTarget, TargetKey } from "../../services/target.ts";
import { copyAtomically } from "./content-store.ts";
import type { Workspace } from "./workspace.ts";

const entryFile = "entry.json";

/** An entry is a directory with this file, and each output's contents under its hash. */
const Entry = Schema.parseJson(
  Schema.Struct({
    format: Schema.Literal(1),
    key: Schema.String,
    value: Schema.Unknown,
    outputs: Schema.Record({
      key: Schema.String,
      value: Schema.String.pipe(Schema.pattern(/^([0-9a-f]{64}(\+x)?|link:.+|dir)$/s)),
    }),
    result: Schema.String,
    tools: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.String })),
  }),
);

const nameOf = (key: string): string => `target-${process.platform}-${process.arch}-${key}`;

const hashesIn = (outputs: ResultRecord["outputs"]): Set<string> =>
  new Set(Object.values(outputs).flatMap((content) => hashIn(content) ?? []));

/** An unpacked entry as a record. Throws unless it is the one asked for, and holds only what the target declares. */
function recordIn(
  dir: string,
  { pipeline }: Command,
  target: ResolvedTarget,
  key: Key,
  storedAs: string,
): ResultRecord {
  const parsed = Schema.decodeUnknownOption(Entry)(readFileSync(join(dir, entryFile), "utf8"));
  if (parsed._tag === "None") throw new Error("its description cannot be read");
  const { value, outputs, tools, ...claimed } = parsed.value;
  const record = { ...recordOf(pipeline.identity.name, key, value as Json, outputs), tools };
  const results = [record.result, resultWith(record.result, storedAs)];
  if (claimed.key !== storedAs || !results.includes(claimed.result))
    throw new Error("its description does not match it");
  const { adding, optional } = splitPatterns(target.outputs);
  const paths = Object.keys(outputs);
  const isBelowAnother = (path: string): boolean =>
    dirname(path) !== path && (Object.hasOwn(outputs, dirname(path)) || isBelowAnother(dirname(path)));
  const stray = paths.find(
    (path) => tidy(path) !== path || isBelowAnother(path) || !adding.some((pattern) => covers(pattern, path)),
  );
  if (stray) throw new Error(`it holds ${stray}, which is not among the outputs`);
  const lacking = adding.find((pattern) => !optional.includes(pattern) && !paths.some((path) => covers(pattern, path)));
  if (lacking) throw new Error(`it lacks ${unquote(lacking)}`);
  return { ...record, result: claimed.result };
}

/** Takes an entry's files and record into the local store. It fails unless each file matches its hash. */
const admit = (
  { command, store }: Workspace,
  record: ResultRecord,
  dir: string,
): Effect.Effect<void, Failed | Mistake | Waiting> =>
  Effect.gen(function* () {
    for (const hash of hashesIn(record.outputs)) {
      const blob = join(dir, hash);
      const entry = listNow({ path: blob, depth: 0, follow: false }).get("");
      const [hashed] = entry?.kind === "file" ? yield* localDisk.hash([[blob, entry]]) : [];
      if (hashed?.hash !== hash) return yield* new Failed({ reason: "a file in it does not match its hash" });
      yield* attempting(() => creating(store.pathOf(hash), () => renameSync(blob, store.pathOf(hash))));
    }
    yield* attempting(() => writeAtomically(recordPath(command.pipeline.state, record.key), JSON.stringify(record)));
  });

const pack = (
  { store }: Workspace,
  { key, value, outputs, result, tools }: ResultRecord,
  dir: string,
): Effect.Effect<void, Failed | Mistake> =>
  Effect.gen(function* () {
    yield* attempting(() =>
      writeAtomically(join(dir, entryFile), JSON.stringify({ format: 1, key, value, outputs, result, tools })),
    );
    for (const hash of hashesIn(outputs)) {
      const { size } = yield* attempting(() => statSync(store.fileOf(hash)));
      yield* copyAtomically(store.pathOf(hash), join(dir, hash), size, 0o644);
    }
  });

/** A shared store only saves time, so its troubles are warnings. */
export class SharedCache implements SharedStores {
  readonly #transfers = new Slots(8);
  readonly #down = new Set<Store>();
  readonly #damaged = new Set<string>();

  constructor(
    private readonly workspace: Workspace,
    private readonly stores: readonly Store[],
  ) {}

  #warn({ label }: ResolvedTarget, text: string): void {
    this.workspace.command.emit({ type: "note", target: label, text: `warning: ${text}` });
  }

  #inScratch<A, E>(use: (dir: string) => Effect.Effect<A, E>): Effect.Effect<A, E | Failed | Mistake> {
    const stem = `${this.workspace.command.pipeline.state}/transfers/t`;
    return Effect.acquireUseRelease(
      attempting(() => creating(stem, () => mkdtempSync(stem))),
      (scratch) => use(join(scratch, "entry")),
      (scratch) => Effect.sync(() => rmSync(scratch, { recursive: true, force: true })),
    );
  }

  /** Null for a miss; undefined if the store is down, after which it is left alone. */
  #current(target: ResolvedTarget, store: Store, key: string) {
    if (this.#down.has(store)) return Effect.succeed(undefined);
    return Effect.catchAll(store.current(nameOf(key)), ({ reason }) =>
      Effect.sync(() => {
        if (!this.#down.has(store)) this.#warn(target, `going on without ${store.url}: ${reason}`);
        this.#down.add(store);
        return undefined;
      }),
    );
  }

  fetch(
    target: ResolvedTarget,
    key: TargetKey,
    toolsNow: (names: readonly string[]) => Effect.Effect<Tools, Stop>,
  ): Effect.Effect<string | undefined> {
    const { workspace } = this;
    /** Whether the entry was taken. */
    const take = (store: Store, storedAs: string, version: Version) =>
      this.#inScratch((dir) =>
        Effect.gen(function* () {
          yield* store.fetch(nameOf(storedAs), version, dir);
          const record = yield* attempting(() => recordIn(dir, workspace.command, target, key, storedAs));
          const tool = record.tools && changedTool(record.tools, yield* toolsNow(Object.keys(record.tools)));
          const text = `its entry in ${store.url} was made with another ${tool}, and is not used`;
          if (tool) workspace.command.emit({ type: "note", target: target.label, text });
          else yield* admit(workspace, record, dir);
          return !tool;
        }),
      );
    return this.#transfers.with(
      Effect.gen(this, function* () {
        const released = yield* Effect.orElseSucceed(key.released, () => undefined);
        for (const store of this.stores) {
          for (const storedAs of new Set([key.hash, ...(released?.isEquivalent ? [released.hash] : [])])) {
            const version = yield* this.#current(target, store, storedAs);
            const taken = version ? yield* Effect.either(take(store, storedAs, version)) : undefined;
            if (taken?._tag === "Right" && taken.right) return store.url;
            if (taken?._tag !== "Left") continue;
            this.#damaged.add(`${store.url} ${storedAs}`);
            this.#warn(target, `its entry in ${store.url} is damaged, and is not used: ${endingOf(taken.left).reason}`);
          }
        }
        return undefined;
      }),
    );
  }

  upload(target: ResolvedTarget, record: ResultRecord, renew: boolean): Effect.Effect<void> {
    const { key } = record;
    const to = (store: Store) =>
      Effect.flatMap(this.#current(target, store, key), (there) => {
        const isWanted = there === null || renew || this.#damaged.has(`${store.url} ${key}`);
        if (there === undefined || !isWanted) return Effect.void;
        const saving = { notes: { target: target.label } };
        return this.#inScratch((dir) =>
          Effect.zipRight(pack(this.workspace, record, dir), store.save(nameOf(key), dir, saving)),
        );
      }).pipe(
        Effect.catchAll((error) =>
          Effect.sync(() => this.#warn(target, `not uploaded to ${store.url}: ${reasonOf(error)}`)),
        ),
      );
    return this.#transfers.with(Effect.forEach(this.stores, to, { discard: true }));
  }
}
