// Makes a directory a copy of the baseline in use.
import { existsSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Failed, isSameImage, Mistake, type Stores } from "../../graph/index.ts";
import { contains } from "../../resources/stores/beside.ts";
import { type Caller, warn } from "./messages.ts";
import {
  type Entry,
  fetchBeside,
  firstInUse,
  fromAnyCopy,
  type InUse,
  identityOf,
  openAll,
  outageWarnings,
} from "./stores.ts";
import { filesIn, Tree } from "./tree.ts";

export interface Fetching extends Entry {
  readonly dir: string;
  readonly image?: string | null | undefined;
}

export interface FetchOptions extends Fetching {
  /** What to do if every store answers that it has no such baseline. The default is to fail. */
  readonly ifMissing?: "fail" | "warn" | null | undefined;
}

export const Notes: Schema.Schema<Readonly<Record<string, string>>> = Schema.Record({
  key: Schema.String,
  value: Schema.String,
});

export interface Fetched {
  readonly found: boolean;
  readonly dir: string;
  readonly store: string | null;
  readonly version: string | null;
  readonly notes: typeof Notes.Type;
  readonly warnings: readonly string[];
  readonly summary: string;
}

export const Fetched: Schema.Schema<Fetched> = Schema.Struct({
  found: Schema.Boolean,
  dir: Schema.String,
  store: Schema.NullOr(Schema.String),
  version: Schema.NullOr(Schema.String),
  notes: Notes,
  warnings: Schema.Array(Schema.String),
  summary: Schema.String,
});

function insistReplaceable({ path }: Tree, caller: Caller, stores: readonly string[]): void {
  const local = stores.filter((url) => url.startsWith("file://")).map((url) => fileURLToPath(url));
  const precious = [caller.dir, process.cwd(), homedir(), ...local].find((each) => contains(path, each));
  if (!precious) return;
  throw new Mistake({
    message: `fetching would replace ${path}, which holds ${precious}. Name a directory of its own`,
  });
}

/** Whether the tree's files are exactly those of a version. They are read only if something has touched them. */
function holds(tree: Tree, identity: string): boolean {
  const placed = tree.placed();
  return (placed?.version === identity && placed.signature === tree.signature()) || tree.contents() === identity;
}

function isAsFetched(tree: Tree): boolean {
  const placed = tree.placed();
  return placed?.signature !== undefined && holds(tree, placed.version);
}

/** Takes the tree out of the way. It is deleted if it is empty, or if no `reason` to keep it is given. */
function clear(caller: Caller, tree: Tree, reason: string | null): void {
  if (!existsSync(tree.path)) return;
  const isDisposable = reason === null || tree.isEmpty();
  const aside = mkdtempSync(join(dirname(tree.path), `${basename(tree.path)}.set-aside-`));
  renameSync(tree.path, aside);
  if (isDisposable) rmSync(aside, { recursive: true });
  else warn(caller, `${tree.path} held ${reason}. They are now in ${aside}`);
}

function imageWarnings({ name, image }: Fetching, blessed: string | undefined): string[] {
  if (!image || (blessed && isSameImage(blessed, image))) return [];
  const made = blessed ? `was made with the image ${blessed}` : "does not say which image made it";
  return [`the baseline ${name} ${made}, and this run uses ${image}. Differences may come from the image`];
}

/** During an outage, refuses a version that is known to be older than the one that was fetched last. */
function insistNotOlder(tree: Tree, name: string, { store, version, outages }: InUse): void {
  const last = tree.placed();
  if (outages.length === 0 || last?.blessed?.name !== name || last.version === version.notes.contents) return;
  const { date } = version.notes;
  if (!date || !last.blessed.date || date >= last.blessed.date) return;
  throw new Failed({
    reason: `${outages.join("; ")}. ${store.url} has only an older ${name} than the one last fetched, which was blessed on ${last.blessed.date}. Try again later`,
  });
}

/** Afterwards the directory is exactly the baseline in use or, if there is none, absent. A failure leaves it alone. */
export const fetchBaseline = (caller: Caller, args: FetchOptions): Effect.Effect<Fetched, Failed | Mistake, Stores> =>
  Effect.gen(function* () {
    const { name } = args;
    const stores = yield* openAll(args);
    const urls = stores.map(({ url }) => url);
    const tree = yield* attempting(() => new Tree(caller.dir, args.dir));
    yield* attempting(() => insistReplaceable(tree, caller, urls));
    const held = yield* firstInUse(stores, name);
    if (!held) {
      const lack = `there is no baseline ${name} in ${urls.join(" or ")}`;
      if (args.ifMissing !== "warn") {
        const cure = "Check its name, or bless one. To go on without it, give --if-missing warn";
        return yield* new Failed({ reason: `${lack}. ${cure} (in a pipeline, if-missing: warn)`, needsUser: true });
      }
      // Keep the old files, since they may be the last copy of a baseline that has expired from the store.
      yield* attempting(() => clear(caller, tree, "files that no store offers under this name"));
      const summary = `not compared: ${lack}`;
      warn(caller, `${summary}. Bless one on the default branch`);
      return { found: false, dir: tree.path, store: null, version: null, notes: {}, warnings: [summary], summary };
    }
    yield* attempting(() => insistNotOlder(tree, name, held));
    const identity = identityOf(name, held);
    const replace = (fetched: string): void => {
      if (filesIn(fetched).next().done)
        throw new Failed({ reason: `the baseline ${name} holds no files. Bless it again` });
      clear(caller, tree, isAsFetched(tree) ? null : "files that are not a baseline's as fetched");
      renameSync(fetched, tree.path);
    };
    const isInPlace = yield* attempting(() => holds(tree, identity));
    if (isInPlace) caller.note(`${tree.path} already holds ${name} ${held.version.id}`);
    const { store, version } = isInPlace
      ? held
      : yield* fromAnyCopy(caller, stores, name, held, (from) => fetchBeside(caller, name, from, tree, replace));
    const blessed = { name, date: version.notes.date };
    yield* attempting(() => tree.remember({ version: identity, blessed, signature: tree.signature() }));
    const warnings = [...outageWarnings(name, held), ...imageWarnings(args, version.notes.image)];
    for (const warning of warnings) warn(caller, warning);
    const summary = `${name} ${version.id} from ${store.url}`;
    return {
      found: true,
      dir: tree.path,
      store: store.url,
      version: version.id,
      notes: version.notes,
      warnings,
      summary,
    };
  });
