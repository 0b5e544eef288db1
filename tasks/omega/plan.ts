import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Mistake } from "../../graph/errors.ts";
import { Hosts } from "../../graph/host.ts";
import { suggest } from "../../graph/suggest.ts";
import type { TaskContext, TaskKind } from "../../graph/task.ts";
import type { Git } from "../../resources/git.ts";
import type { Settings } from "../../resources/settings.ts";
import { supportedRow } from "../pins/machine-config.ts";
import { Commit, ManifestRow } from "../pins/manifest.ts";
import { checkOptions, Options, queueOf, rowOptionFields, rowOptions } from "./row-options.ts";
import { type Places, valueAt } from "./where.ts";

const Names = Schema.Array(Schema.String);
const Queue = Schema.Record({ key: Schema.String, value: Schema.Unknown });

const Args = Schema.Struct({
  /** The rows of the pull request template, in its order. `former` is what older Polaris calls the compiler. */
  table: Schema.Array(
    Schema.Struct({ ...ManifestRow.pick("machine", "compiler", "mpi").fields, former: Schema.optional(Schema.String) }),
  ),
  /** Each machine's `job` options. `chain: row` queues a row's jobs behind each other; `by: qos` makes `queue` a QOS. */
  queues: Schema.Record({ key: Schema.String, value: Queue }),
  options: Options,
  force: Schema.optional(Schema.Boolean),
  /** The rows that the user asked for, as MACHINE/COMPILER. */
  chosen: Schema.NullOr(Names),
  /** The Polaris commit whose machine configs describe chosen rows that the table lacks. */
  polaris: Schema.NullOr(Commit),
  /** The rows of a manifest that is already on the fork. */
  pinned: Schema.NullOr(Schema.Array(Schema.typeSchema(ManifestRow))),
});
type Args = typeof Args.Type;

const Row = Schema.Struct({
  id: Schema.String,
  machine: Schema.String,
  compiler: Schema.String,
  mpi: Schema.String,
  former: Schema.NullOr(Schema.String),
  queue: Queue,
  ...rowOptionFields,
  site: Schema.String,
  /** It is to be run, on a host that there is a way to. */
  active: Schema.Boolean,
});

/** A row as its report needs it. */
export const Member = Schema.Struct({
  row: Schema.typeSchema(ManifestRow),
  notRun: Schema.NullOr(Schema.String),
  noBaseline: Schema.NullOr(Schema.String),
});
export type Member = typeof Member.Type;

/** The machines that share login nodes, and so a comment. */
const Site = Schema.Struct({
  id: Schema.String,
  aliases: Names,
  members: Schema.Array(Member),
  site: Schema.String,
  /** It is this computer or in the settings, or none of its rows is to be run. */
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

export const rowId = ({ machine, compiler }: Pick<ManifestRow, "machine" | "compiler">): string =>
  `${machine}/${compiler}`;

/** A row as the pull request template spells it. */
export const templateLabel = ({ machine, compiler, mpi }: Omit<ManifestRow, "template">): string =>
  `${machine}, ${compiler}, ${mpi}`;

const rowsToTest = ({ table, chosen, pinned, polaris }: Args) =>
  Effect.gen(function* () {
    const standard = table.map(({ former, ...row }) => ({ ...row, template: templateLabel(row) }));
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

/** A row is never called "not run" while it may yet give results. */
function insistIdle(row: string, { lastSeenLive }: TaskContext): void {
  const live = lastSeenLive().filter(({ target, job }) => job && `${target}/`.includes(`:${row}/`));
  if (live.length === 0) return;
  const jobs = live.map(({ target, job }) => `${target} (job ${job})`).join(", ");
  throw new Mistake({
    message: `--not-run is refused for ${row}, since these were still going on when last seen: ${jobs}. Run make to see them end, or cancel them. If the machine is down and they are lost, add --force.`,
  });
}

export const plan: TaskKind<Args, typeof Plan.Type, Hosts | Git | Settings> = {
  name: "omega.plan",
  description: "Joins the table of rows with the manifest, the parameters and the settings.",
  version: 1,
  args: Args,
  value: Plan,
  // It always runs, so its key only has to find its last result.
  unkeyed: ["options", "force"],
  run: (args, context) =>
    Effect.gen(function* () {
      const hosts = yield* Hosts;
      const places = Object.entries(context.hosts).flatMap(([site, spec]) => [site, ...(spec.machines ?? [])]);
      const wanted = yield* rowsToTest(args);
      yield* attempting(() => checkOptions(args.options, [...[...args.table, ...wanted].map(rowId), ...places]));
      const sites: (typeof Site.Type)[] = [];
      const rows: (typeof Row.Type)[] = [];
      for (const [site, spec] of Object.entries(context.hosts)) {
        const [id = site, ...aliases] = spec.machines ?? [];
        const own = wanted.filter(({ machine }) => spec.machines?.includes(machine));
        if (own.length === 0) continue;
        const reachable = (yield* hosts.locate(site, spec)) !== "unknown";
        const members: Member[] = [];
        const notes = new Set<string>();
        for (const row of own) {
          const { machine, compiler, mpi } = row;
          const names: Places = [rowId(row), machine, site];
          const options = yield* attempting(() => rowOptions(args.options, names));
          if (options["not-run"] && !args.force) yield* attempting(() => insistIdle(names[0], context));
          const former = args.table.find((each) => rowId(each) === names[0])?.former ?? null;
          const queue = queueOf(args.queues[machine] ?? {}, args.options, names);
          rows.push({
            id: names[0],
            machine,
            compiler,
            mpi,
            former,
            queue,
            ...options,
            site,
            active: reachable && !options["not-run"],
          });
          members.push({ row, notRun: options["not-run"], noBaseline: options["no-baseline"] });
          for (const name of names) notes.add(valueAt(args.options["report-notes"], [name, name, name]) ?? "");
        }
        notes.delete("");
        const reportable = reachable || members.every(({ notRun }) => notRun);
        sites.push({
          id,
          aliases: site === id ? aliases : [...aliases, site],
          members,
          site,
          reportable,
          "notes-files": [...notes],
        });
      }
      for (const row of wanted.filter((each) => !rows.some(({ id }) => id === rowId(each)))) {
        context.note(`Leaving out ${rowId(row)}: the pipeline's hosts have no machine ${row.machine}.`);
      }
      const busy = [...new Set(rows.filter(({ active }) => active).map(({ site }) => site))];
      return { value: { rows, sites, hosts: busy, "manifest-rows": wanted } };
    }),
};
