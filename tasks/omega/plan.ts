import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Mistake } from "../../graph/errors.ts";
import { Hosts } from "../../graph/host.ts";
import { durationHint, parseDuration } from "../../graph/language/duration.ts";
import { suggest } from "../../graph/suggest.ts";
import type { TaskContext, TaskKind } from "../../graph/task.ts";
import { ManifestRow } from "../pins/manifest.ts";
import { ByPlace, checkPlaces, type Places, valueAt } from "./where.ts";

const Names = Schema.Array(Schema.String);
const Queue = Schema.Record({ key: Schema.String, value: Schema.Unknown });

const Args = Schema.Struct({
  /** The rows of the pull request template, in its order. `former` is what older Polaris calls the compiler. */
  table: Schema.Array(
    Schema.Struct({ ...ManifestRow.pick("machine", "compiler", "mpi").fields, former: Schema.optional(Schema.String) }),
  ),
  /** Each machine's `job` options. `chain: row` queues a row's jobs behind each other; `by: qos` makes `queue` a QOS. */
  queues: Schema.Record({ key: Schema.String, value: Queue }),
  queue: Schema.optional(ByPlace),
  walltime: Schema.optional(ByPlace),
  account: Schema.optional(ByPlace),
  /** The rows that the user asked for, as MACHINE/COMPILER. */
  chosen: Schema.NullOr(Names),
  /** The rows of a manifest that is already on the fork. */
  pinned: Schema.NullOr(Schema.Array(Schema.typeSchema(ManifestRow))),
});
type Args = typeof Args.Type;

/** Where a row's work is done. A host that is neither this computer nor in the settings is not `reachable`. */
const place = { site: Schema.String, reachable: Schema.Boolean };

const Row = Schema.Struct({
  id: Schema.String,
  machine: Schema.String,
  compiler: Schema.String,
  mpi: Schema.String,
  former: Schema.NullOr(Schema.String),
  queue: Queue,
  ...place,
});

/** The machines that share login nodes, and so a comment. */
const Site = Schema.Struct({
  id: Schema.String,
  aliases: Names,
  members: Schema.Array(Schema.typeSchema(ManifestRow)),
  ...place,
});

const Plan = Schema.Struct({
  rows: Schema.Array(Row),
  sites: Schema.Array(Site),
  /** The names of the reachable sites. */
  hosts: Names,
  "manifest-rows": Schema.Array(Schema.typeSchema(ManifestRow)),
});

export const rowId = ({ machine, compiler }: Pick<ManifestRow, "machine" | "compiler">): string =>
  `${machine}/${compiler}`;

/** A row as the pull request template spells it. */
export const templateLabel = ({ machine, compiler, mpi }: Omit<ManifestRow, "template">): string =>
  `${machine}, ${compiler}, ${mpi}`;

function rowsToTest({ table, chosen, pinned }: Args): ManifestRow[] {
  const standard = table.map(({ former, ...row }) => ({ ...row, template: templateLabel(row) }));
  const known = new Map([...standard, ...(pinned ?? [])].map((row) => [rowId(row), row]));
  const named = (typed: string): ManifestRow => {
    const row = known.get(typed.trim().toLowerCase());
    if (!row) throw new Mistake({ message: `--rows: ${typed} is not a row. ${suggest(typed, known.keys())}` });
    return row;
  };
  const rows = chosen?.length ? chosen.map(named) : pinned?.length ? pinned : standard;
  return Arr.dedupeWith(rows, (a, b) => rowId(a) === rowId(b));
}

function queueOf(args: Args, places: Places): typeof Queue.Type {
  const [row, machine] = places;
  const { by = "queue", ...options } = args.queues[machine] ?? {};
  const overrides = Object.entries({
    [String(by)]: valueAt(args.queue, places),
    walltime: valueAt(args.walltime, places),
    account: valueAt(args.account, places),
    chain: options.chain === "row" ? row : undefined,
  });
  return { ...options, ...Object.fromEntries(overrides.filter(([, value]) => value !== undefined)) };
}

function checkOverrides(args: Args, hosts: TaskContext["hosts"]): void {
  const machines = Object.entries(hosts).flatMap(([site, spec]) => [site, ...(spec.machines ?? [])]);
  const known = [...[...args.table, ...(args.pinned ?? [])].map(rowId), ...machines];
  for (const flag of ["queue", "walltime", "account"] as const) checkPlaces(flag, args[flag], known);
  const wrong = Object.values(args.walltime ?? {}).find((time) => /^[\d.]+$/.test(time) || !parseDuration(time));
  if (wrong !== undefined) throw new Mistake({ message: `--walltime cannot be "${wrong}". ${durationHint}` });
}

export const plan: TaskKind<Args, typeof Plan.Type, Hosts> = {
  name: "omega.plan",
  description: "Joins the table of rows with the manifest, the parameters and the settings.",
  version: 1,
  args: Args,
  value: Plan,
  run: (args, context) =>
    Effect.gen(function* () {
      const hosts = yield* Hosts;
      yield* attempting(() => checkOverrides(args, context.hosts));
      const wanted = yield* attempting(() => rowsToTest(args));
      const sites: (typeof Site.Type)[] = [];
      for (const [site, spec] of Object.entries(context.hosts)) {
        const [id = site, ...aliases] = spec.machines ?? [];
        const members = wanted.filter(({ machine }) => spec.machines?.includes(machine));
        if (members.length === 0) continue;
        sites.push({
          id,
          aliases: site === id ? aliases : [...aliases, site],
          members,
          site,
          reachable: (yield* hosts.locate(site, spec)) !== "unknown",
        });
      }
      const rows: (typeof Row.Type)[] = [];
      for (const row of wanted) {
        const { machine, compiler, mpi } = row;
        const id = rowId(row);
        const home = sites.find(({ members }) => members.includes(row));
        if (!home) {
          context.note(`Leaving out ${id}: the pipeline's hosts have no machine ${machine}.`);
          continue;
        }
        const former = args.table.find((each) => rowId(each) === id)?.former ?? null;
        const queue = queueOf(args, [id, machine, home.site]);
        rows.push({ id, machine, compiler, mpi, former, queue, site: home.site, reachable: home.reachable });
      }
      const reachable = sites.filter((site) => site.reachable).map(({ site }) => site);
      return { value: { rows, sites, hosts: reachable, "manifest-rows": wanted } };
    }),
};
