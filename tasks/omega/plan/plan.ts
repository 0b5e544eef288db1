// The `omega.plan` task kind, which decides which rows run where, and with which options.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  attempting,
  type HostSpec,
  Hosts,
  type LastSeen,
  Mistake,
  suggest,
  type TaskKind,
} from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import { Settings } from "../../../resources/settings.ts";
import { checkCoupled } from "../../cime/test-name.ts";
import { supportedRow } from "../pins/machine-config.ts";
import { Commit, ManifestRow } from "../pins/manifest.ts";
import { leftBehind } from "./left-behind.ts";
import { type RowScopes, valueAt } from "./option-scope.ts";
import { checkOptions, Options, queuesOf, rowOptionFields, rowOptions } from "./row-options.ts";
import { requireAllRead } from "./unread.ts";
import { checkSuite, Variant } from "./variant.ts";

const Names = Schema.Array(Schema.String);
const Queue = Schema.Record({ key: Schema.String, value: Schema.Unknown });

/** The rows of the pull request template, in its order. `former` is what older Polaris calls the compiler. */
export const Table = Schema.Array(
  Schema.Struct({ ...ManifestRow.pick("machine", "compiler", "mpi").fields, former: Schema.optional(Schema.String) }),
);

const Args = Schema.Struct({
  /** The pull request is here only to enter the key, so that a dry run finds the plan made with its options. */
  pr: Schema.NullOr(Schema.Number),
  "polaris-pr": Schema.optional(Schema.NullOr(Schema.Number)),
  table: Table,
  /** Each machine's `job` options. `chain: row` queues a row's jobs behind each other; `by: qos` makes `queue` a QOS. */
  queues: Schema.Record({ key: Schema.String, value: Queue }),
  options: Options,
  force: Schema.optional(Schema.Boolean),
  ...Variant.fields,
  /** The coupled tests that are asked for. */
  coupled: Schema.optional(Names),
  /** The rows that the user asked for, as MACHINE/COMPILER. */
  chosen: Schema.NullOr(Names),
  /** The Polaris commit whose machine configs describe chosen rows that the table lacks. */
  polaris: Schema.NullOr(Commit),
  /** The rows of a manifest that is already on the fork. */
  pinned: Schema.NullOr(Schema.Array(Schema.typeSchema(ManifestRow))),
});
type Args = typeof Args.Type;

export const Row = Schema.Struct({
  id: Schema.String,
  machine: Schema.String,
  compiler: Schema.String,
  mpi: Schema.String,
  former: Schema.NullOr(Schema.String),
  /** The name of the row's directory within a run's directory. */
  folder: Schema.String,
  queue: Queue,
  "coupled-queue": Queue,
  ...rowOptionFields,
  site: Schema.String,
  /** How many builds its site runs at once. */
  builds: Schema.Number,
  /** The row is to be run, and its host can be reached. */
  active: Schema.Boolean,
});

/** A row as its report needs it. */
export const ReportRow = Schema.Struct({
  row: Schema.typeSchema(ManifestRow),
  notRun: Schema.NullOr(Schema.String),
  noBaseline: Schema.NullOr(Schema.String),
});
export type ReportRow = typeof ReportRow.Type;

/** The rows that `--rows` leaves out, and the ids of the earlier results that no longer are asked for. */
export const LeftBehind = Schema.Struct({ rows: Schema.Array(Schema.typeSchema(ManifestRow)), results: Names });

/** The machines that share login nodes, and so a comment. */
const Site = Schema.Struct({
  id: Schema.String,
  aliases: Names,
  members: Schema.Array(ReportRow),
  /** Its rows of the table that are not among `members`. Old records lack it. */
  "left-out": Schema.optional(Names),
  /** Null unless there are such results. Old records lack it. */
  "left-behind": Schema.optional(Schema.NullOr(LeftBehind)),
  site: Schema.String,
  /** The site gets a report from here: it is this computer or in the settings, or none of its rows is to be run. */
  reportable: Schema.Boolean,
  /** The files with the tester's notes. */
  "notes-files": Names,
});

const Plan = Schema.Struct({
  rows: Schema.Array(Row),
  sites: Schema.Array(Site),
  /** The names of the sites that have work to do. */
  hosts: Names,
  "manifest-rows": Schema.Array(Schema.typeSchema(ManifestRow)),
});

const usualBuilds = 2;

export const rowId = ({ machine, compiler }: Pick<ManifestRow, "machine" | "compiler">): string =>
  `${machine}/${compiler}`;

/** A row as the pull request template spells it. */
export const templateLabel = ({ machine, compiler, mpi }: Omit<ManifestRow, "template">): string =>
  `${machine}, ${compiler}, ${mpi}`;

const standardRows = (table: typeof Table.Type): ManifestRow[] =>
  table.map(({ former, ...row }) => ({ ...row, template: templateLabel(row) }));

const rowsToTest = ({ table, chosen, pinned, polaris }: Args) =>
  Effect.gen(function* () {
    const standard = standardRows(table);
    const known = new Map([...standard, ...(pinned ?? [])].map((row) => [rowId(row), row]));
    const named = (typed: string) =>
      Effect.gen(function* () {
        const id = typed.trim().toLowerCase();
        const row = known.get(id) ?? (polaris && (yield* supportedRow(polaris, id)));
        if (row) return row;
        const message = `--rows: ${typed} is not a row, and Polaris has no MPI library for it. ${suggest(typed, known.keys())}`;
        return yield* new Mistake({ message });
      });
    const rows = chosen?.length ? yield* Effect.forEach(chosen, named) : pinned?.length ? pinned : standard;
    return Arr.dedupeWith(rows, (a, b) => rowId(a) === rowId(b));
  });

/** Throws a mistake if the row's options contradict each other. */
function rowOf(args: Args, row: ManifestRow, site: string, isReachable: boolean): Omit<typeof Row.Type, "builds"> {
  const { machine, compiler, mpi } = row;
  const id = rowId(row);
  const places: RowScopes = [id, machine, site];
  const options = rowOptions(args.options, places);
  return {
    id,
    machine,
    compiler,
    mpi,
    former: args.table.find((each) => rowId(each) === id)?.former ?? null,
    folder: `${machine}_${compiler}`,
    ...queuesOf(args.queues[machine] ?? {}, args.options, places),
    ...options,
    site,
    active: isReachable && !options["not-run"],
  };
}

/** A host's rows, and its site. Throws a mistake as `rowOf` does. */
function planFor(
  args: Args,
  site: string,
  spec: HostSpec,
  own: readonly ManifestRow[],
  isReachable: boolean,
  seen: readonly LastSeen[],
) {
  const [id = site, ...aliases] = spec.machines ?? [];
  const rows = own.map((row) => rowOf(args, row, site, isReachable));
  const members = Arr.zipWith(own, rows, (row, its) => ({
    row,
    notRun: its["not-run"],
    noBaseline: its["no-baseline"],
  }));
  const notes = rows
    .flatMap((row) => [row.id, row.machine, site])
    .flatMap((place) => valueAt(args.options["report-notes"], [place]) || []);
  const leftOut = standardRows(args.table).filter(
    (each) => spec.machines?.includes(each.machine) && !rows.some((row) => row.id === rowId(each)),
  );
  const results = leftBehind(seen, leftOut.map(rowId), rows, args.coupled ?? []);
  const described: typeof Site.Type = {
    id,
    aliases: site === id ? aliases : [...aliases, site],
    members,
    "left-out": leftOut.map(rowId),
    "left-behind": results.length > 0 ? { rows: leftOut, results } : null,
    site,
    reportable: isReachable || members.every(({ notRun }) => notRun),
    "notes-files": [...new Set(notes)],
  };
  return { rows, described };
}

export const plan: TaskKind<Args, typeof Plan.Type, Hosts | Git | Settings> = {
  name: "omega.plan",
  description: "Joins the table of rows with the manifest, the parameters and the settings.",
  version: 2,
  args: Args,
  value: Plan,
  // The plan is made anew in every run, so its key need not cover these. It serves only to find the last result.
  unkeyed: ["options", "force", "coupled"],
  run: (args, context) =>
    Effect.gen(function* () {
      const hosts = yield* Hosts;
      const places = Object.entries(context.hosts).flatMap(([site, spec]) => [site, ...(spec.machines ?? [])]);
      const wanted = yield* rowsToTest(args);
      yield* attempting(() => checkOptions(args.options, [...[...args.table, ...wanted].map(rowId), ...places]));
      yield* attempting(() => checkCoupled(args.coupled ?? []));
      yield* attempting(() => checkSuite(args));
      const sites: (typeof Site.Type)[] = [];
      const rows: (typeof Row.Type)[] = [];
      for (const [site, spec] of Object.entries(context.hosts)) {
        const own = wanted.filter(({ machine }) => spec.machines?.includes(machine));
        if (own.length === 0) continue;
        const isReachable = (yield* hosts.locate(site, spec)) !== "unknown";
        const planned = yield* attempting(() => planFor(args, site, spec, own, isReachable, context.lastSeen()));
        const builds = (yield* (yield* Settings).hosts)[site]?.builds ?? usualBuilds;
        rows.push(...planned.rows.map((row) => ({ ...row, builds })));
        sites.push(planned.described);
      }
      for (const row of rows) yield* requireAllRead(row, args.coupled ?? [], Boolean(args.force), context);
      for (const row of wanted.filter((each) => !rows.some(({ id }) => id === rowId(each)))) {
        context.note(`Leaving out ${rowId(row)}: the pipeline's hosts have no machine ${row.machine}.`);
      }
      const busy = [...new Set(rows.filter(({ active }) => active).map(({ site }) => site))];
      return { value: { rows, sites, hosts: busy, "manifest-rows": wanted } };
    }),
};
