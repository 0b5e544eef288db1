// Tolerances, and the differences that a comparison reports.
export interface Tolerances {
  /** 1e-6 by default. */
  readonly rtol?: number | undefined;
  /** The floor for every value. By default it is `1e-3 × min(1, scale)`, and at most a given `rtol × scale`. */
  readonly atol?: number | undefined;
  /** Values must be equal, whatever `rtol` and `atol` say. */
  readonly exact?: boolean | undefined;
  /** True by default: an infinity agrees with nothing, since it hides the values that were summed with it. */
  readonly finite?: boolean | undefined;
}

/** Plain JSON: the values are text, so that NaN and infinities survive. */
export interface Finding {
  readonly label: "MISSING" | "EXTRA" | "MISMATCH" | "SKIP_METADATA" | "POSITIONS" | "STALE";
  /** False for metadata, unless `strictMetadata` is set. */
  readonly fails: boolean;
  /** For residuals, the first column of the golden's row; null if the finding is about the whole file. */
  readonly step: string | null;
  /** For residuals, the column's name. */
  readonly variable: string | null;
  /** `count`, `min`, `max`, `sum` or `sum_sq`; for residuals, `header`, `rows`, `columns` or `value`. */
  readonly statistic: string | null;
  readonly produced: string | null;
  readonly golden: string | null;
  /** The largest difference allowed; null where none applies. */
  readonly tolerance: number | null;
  /** As the command prints it. */
  readonly line: string;
}

export interface Comparison {
  readonly passed: boolean;
  /** Rows found on both sides. */
  readonly compared: number;
  /** At most one for each row. */
  readonly findings: readonly Finding[];
}

export type Difference = Pick<Finding, "produced" | "golden" | "tolerance">;

export const asText = (produced: unknown, golden: unknown): Difference => ({
  produced: `${produced}`,
  golden: `${golden}`,
  tolerance: null,
});

export const defaultRtol = 1e-6;

/** Undefined if the values agree. `scale` is the size of values like the golden one; 0 compares relatively. */
export function difference(produced: number, golden: number, scale: number, rules: Tolerances): Difference | undefined {
  if (!Number.isFinite(produced) || !Number.isFinite(golden)) {
    return produced === golden && rules.finite === false ? undefined : asText(produced, golden);
  }
  const floor = Math.min(1e-3 * Math.min(1, scale), rules.rtol === undefined ? Infinity : rules.rtol * scale || 0);
  const { rtol = defaultRtol, atol = floor } = rules;
  const tolerance = rules.exact ? 0 : atol + rtol * Math.abs(golden);
  if (Math.abs(produced - golden) <= tolerance) return undefined;
  return { produced: produced.toExponential(), golden: golden.toExponential(), tolerance };
}

export const describe = ({ produced, golden, tolerance }: Difference): string =>
  `produced ${produced}, golden ${golden}${tolerance === null ? "" : `, tolerance ${tolerance.toExponential(2)}`}`;

/**
 * Gives each family's largest finite magnitude. A family of zeros has no size of its own, so it gets that of the
 * smallest family that has one, or else 0.
 */
export function magnitudes(values: Iterable<readonly [family: string, value: number]>): (family: string) => number {
  const largest = new Map<string, number>();
  for (const [family, value] of values) {
    if (Number.isFinite(value)) largest.set(family, Math.max(largest.get(family) ?? 0, Math.abs(value)));
  }
  let smallest = 0;
  for (const size of largest.values()) if (size > 0) smallest = Math.min(smallest || size, size);
  return (family) => largest.get(family) || smallest;
}
