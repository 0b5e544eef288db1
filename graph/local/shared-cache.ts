import {
  copyFileSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { creating, writeAtomically } from "../disk.ts";
import { attempting, type Failed, type Mistake, reasonOf } from "../errors.ts";
import type { Json } from "../json.ts";
import type { Key } from "../key.ts";
import { covers, splitPatterns, tidy } from "../patterns.ts";
import { type ResultRecord, recordOf, recordPath } from "../record.ts";
import type { Run } from "../run.ts";
import { Slots } from "../slots.ts";
import type { Store } from "../store.ts";
import type { Work } from "../work.ts";
import { hashFile } from "./hashes.ts";
import { hashIn } from "./store.ts";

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
  }),
);

const nameOf = (key: string): string => `target-${process.platform}-${process.arch}-${key}`;

const hashesIn = (outputs: ResultRecord["outputs"]): Set<string> =>
  new Set(Object.values(outputs).flatMap((content) => hashIn(content) ?? []));

/** Takes an unpacked entry into the local store. Throws unless it is whole, and holds only what the target declares. */
function admit(run: Run, work: Work, key: Key, dir: string): void {
  const parsed = Schema.decodeUnknownOption(Entry)(readFileSync(join(dir, entryFile), "utf8"));
  if (parsed._tag === "None") throw new Error("its description cannot be read");
  const { value, outputs, ...claimed } = parsed.value;
  const record = recordOf(work.label, key, value as Json, outputs);
  if (claimed.key !== key.hash || claimed.result !== record.result) throw new Error("it is not what it says it is");
  const { adding, optional } = splitPatterns(work.outputs);
  const paths = Object.keys(outputs);
  const isBelowAnother = (path: string): boolean =>
    dirname(path) !== path && (Object.hasOwn(outputs, dirname(path)) || isBelowAnother(dirname(path)));
  const stray = paths.find(
    (path) => tidy(path) !== path || isBelowAnother(path) || !adding.some((pattern) => covers(pattern, path)),
  );
  if (stray) throw new Error(`it holds ${stray}, which is not among the outputs`);
  const lacking = adding.find((pattern) => !optional.includes(pattern) && !paths.some((path) => covers(pattern, path)));
  if (lacking) throw new Error(`it lacks ${lacking}`);
  for (const hash of hashesIn(outputs)) {
    const blob = join(dir, hash);
    if (!lstatSync(blob).isFile() || hashFile(blob) !== hash) throw new Error("a file in it does not match its hash");
    creating(run.store.pathOf(hash), () => renameSync(blob, run.store.pathOf(hash)));
  }
  writeAtomically(recordPath(run.pipeline.state, key.hash), JSON.stringify(record));
}

function pack(run: Run, { key, value, outputs, result }: ResultRecord, dir: string): void {
  mkdirSync(dir);
  writeFileSync(join(dir, entryFile), JSON.stringify({ format: 1, key, value, outputs, result }));
  for (const hash of hashesIn(outputs)) {
    copyFileSync(run.store.pathOf(hash), join(dir, hash));
  }
}

/** The stores that `--store` names, as a cache of targets. It only saves time, so its troubles are warnings. */
export class SharedCache {
  readonly #transfers = new Slots(8);
  readonly #down = new Set<Store>();
  readonly #damaged = new Set<string>();

  constructor(
    private readonly run: Run,
    private readonly stores: readonly Store[],
  ) {}

  #warn({ label }: Work, text: string): void {
    this.run.emit({ type: "note", target: label, text: `warning: ${text}` });
  }

  #inScratch<A>(use: (dir: string) => Effect.Effect<A, Failed | Mistake>): Effect.Effect<A, Failed | Mistake> {
    const stem = `${this.run.pipeline.state}/transfers/t`;
    return Effect.acquireUseRelease(
      attempting(() => creating(stem, () => mkdtempSync(stem))),
      (scratch) => use(join(scratch, "entry")),
      (scratch) => Effect.sync(() => rmSync(scratch, { recursive: true, force: true })),
    );
  }

  /** Null for a miss; undefined if the store is down, after which it is left alone. */
  #current(work: Work, store: Store, key: string) {
    if (this.#down.has(store)) return Effect.succeed(undefined);
    return Effect.catchAll(store.current(nameOf(key)), ({ reason }) =>
      Effect.sync(() => {
        if (!this.#down.has(store)) this.#warn(work, `going on without ${store.url}: ${reason}`);
        this.#down.add(store);
        return undefined;
      }),
    );
  }

  /** Makes a result from the first store that has one restorable here, and returns that store's address. */
  fetch(work: Work, key: Key): Effect.Effect<string | undefined> {
    return this.#transfers.with(
      Effect.gen(this, function* () {
        for (const store of this.stores) {
          const version = yield* this.#current(work, store, key.hash);
          if (!version) continue;
          const taken = yield* Effect.either(
            this.#inScratch((dir) =>
              Effect.zipRight(
                store.fetch(nameOf(key.hash), version, dir),
                attempting(() => admit(this.run, work, key, dir)),
              ),
            ),
          );
          if (taken._tag === "Right") return store.url;
          this.#damaged.add(`${store.url} ${key.hash}`);
          this.#warn(work, `its entry in ${store.url} is damaged, and is not used: ${reasonOf(taken.left)}`);
        }
        return undefined;
      }),
    );
  }

  /** Gives a result to each store that lacks it. `renew` replaces what they have. */
  upload(work: Work, record: ResultRecord, renew: boolean): Effect.Effect<void> {
    const { key } = record;
    const to = (store: Store) =>
      Effect.flatMap(this.#current(work, store, key), (there) => {
        const isWanted = there === null || renew || this.#damaged.has(`${store.url} ${key}`);
        if (there === undefined || !isWanted) return Effect.void;
        const saving = { notes: { target: work.label } };
        return this.#inScratch((dir) =>
          Effect.zipRight(
            attempting(() => pack(this.run, record, dir)),
            store.save(nameOf(key), dir, saving),
          ),
        );
      }).pipe(
        Effect.catchAll((error) =>
          Effect.sync(() => this.#warn(work, `not uploaded to ${store.url}: ${reasonOf(error)}`)),
        ),
      );
    return this.#transfers.with(Effect.forEach(this.stores, to, { discard: true }));
  }
}
