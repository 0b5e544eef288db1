// Resolves and checks the options that can differ from row to row.
import * as Schema from "effect/Schema";
import { durationHint, Mistake, parseDuration } from "../../../graph/index.ts";
import { checkScopes, type RowScopes, ScopedValues, valueAt } from "./option-scope.ts";

const plainOptions = ["not-run", "no-baseline", "baseline-dir", "baseline-load-script", "polaris-dir"] as const;
const allOptions = [...plainOptions, "queue", "walltime", "account", "report-notes"] as const;

const each = <Name extends string, Field>(names: readonly Name[], field: (name: Name) => Field) =>
  Object.fromEntries(names.map((name) => [name, field(name)])) as Record<Name, Field>;

/** The WHERE=VALUE parameters. The pipeline's other parameters may be passed with them, and are ignored. */
export type Options = {
  readonly [Name in (typeof allOptions)[number] | "expect-diffs"]?: typeof ScopedValues.Type | undefined;
};
export const Options: Schema.Schema<Options> = Schema.Struct(
  each([...allOptions, "expect-diffs"], () => Schema.optional(ScopedValues)),
  Schema.Record({ key: Schema.String, value: Schema.Unknown }),
) as never;

/** The values of those parameters for one row. Paths are still to be expanded on the row's machine. */
export const rowOptionFields: Record<(typeof plainOptions)[number], Schema.NullOr<typeof Schema.String>> = each(
  plainOptions,
  () => Schema.NullOr(Schema.String),
);

/** Throws a mistake if the options of a row contradict each other. */
export function rowOptions(options: Options, places: RowScopes): Record<(typeof plainOptions)[number], string | null> {
  const own = each(plainOptions, (name) => valueAt(options[name], places) ?? null);
  const rival = (["baseline-dir", "baseline-load-script"] as const).find((name) => own[name]);
  if (own["no-baseline"] && rival) {
    throw new Mistake({
      message: `${places[0]} has both --no-baseline and --${rival}. Forget one, as in --${rival} ''.`,
    });
  }
  return own;
}

type Queue = Readonly<Record<string, unknown>>;

/**
 * A row's `job` options. The user's override the machine's own, whose wall time is only for Polaris's jobs, since CIME
 * has one for each test. Among the machine's, `by` says what `--queue` sets, and `longer` gives the options for a
 * `--walltime` that is longer `than` the usual queue allows.
 */
export function queuesOf(
  standard: Queue,
  options: Options,
  places: RowScopes,
): Record<"queue" | "coupled-queue", Queue> {
  const { by = "queue", chain, walltime, longer, ...own } = standard;
  const { than, ...roomier } = (longer ?? {}) as Queue;
  const seconds = (time: unknown) => parseDuration(String(time)) ?? Number.NaN;
  const isLonger = seconds(valueAt(options.walltime, places)) > seconds(than);
  const asked = Object.entries({
    [String(by)]: valueAt(options.queue, places),
    walltime: valueAt(options.walltime, places),
    account: valueAt(options.account, places),
    chain: chain === "row" ? places[0] : chain,
  });
  const overrides = Object.fromEntries(asked.filter(([, value]) => value !== undefined));
  const both = { ...own, ...(isLonger ? roomier : {}), ...overrides };
  return { queue: walltime === undefined ? both : { walltime, ...both }, "coupled-queue": both };
}

/** Throws a mistake if an option names an unknown place or has a value that cannot be right. */
export function checkOptions(options: Options, known: readonly string[]): void {
  for (const name of allOptions) checkScopes(name, options[name], name === "report-notes" ? [...known, "lint"] : known);
  const time = Object.values(options.walltime ?? {}).find((text) => /^[\d.]+$/.test(text) || !parseDuration(text));
  if (time !== undefined) throw new Mistake({ message: `--walltime cannot be "${time}". ${durationHint}` });
  if (Object.values(options["expect-diffs"] ?? {}).some((reason) => !reason.trim())) {
    throw new Mistake({ message: "--expect-diffs needs a reason, as in --expect-diffs 'cosine_bell=a new limiter'." });
  }
  for (const name of ["not-run", "no-baseline"] as const) {
    if (Object.values(options[name] ?? {}).every((reason) => reason.trim())) continue;
    throw new Mistake({
      message: `--${name} needs a reason for the report, as in --${name} 'aurora=the machine is down'.`,
    });
  }
}
