// Compares two digests together with the positions files beside them.
import { existsSync } from "node:fs";
import { isDivergence } from "./checkpoints.ts";
import { compareRows, type DigestRules, familyOf } from "./compare.ts";
import { type Comparison, defaultRtol, type Finding, magnitudes } from "./findings.ts";
import { formatDigest, keyOf, parseDigest, type Row } from "./format.ts";
import { fingerprintOf, type PlacedRow, type Positions, parsePositions, positionsBeside } from "./positions.ts";

export interface PositionRules extends DigestRules {
  /** Leave out `div_*`: right between two cases that split one domain differently. */
  readonly fieldsOnly?: boolean | undefined;
  /** Leave out a `div_*` that is not finite on either side. */
  readonly allowNonFinite?: boolean | undefined;
  /** How to get the produced positions, and how to renew the golden ones. */
  readonly cures?: { readonly produced: string; readonly golden: string } | undefined;
}

const commandCures = {
  produced: "Make the digest with `omega-pipeline digest write`, or give --no-positions",
  golden: "Copy it from the run that gave that digest, or delete it",
};

/** A divergence is mostly round-off of its field. It may be off by this share of that field's size over a cell's edge. */
const divergenceNoise = 1e-9;

/** Errors of one size in N cells move a sum by about √N times that size. This much more is allowed. */
const margin = 4;

/** Gives how far each cell of a golden's row may be off. */
function allowances(golden: readonly PlacedRow[], { exact, rtol = defaultRtol, atol = 0 }: PositionRules) {
  const fields = golden.filter(({ variable }) => !isDivergence(variable));
  const families = new Set(fields.map(familyOf));
  const magnitude = magnitudes(fields.map((row) => [familyOf(row), row.peak]));
  // Residuals are rates of change, many orders above the fields.
  const largest = magnitudes(fields.map((row) => [row.step, row.variable.startsWith("res_") ? 0 : row.peak]));
  return (row: PlacedRow): number => {
    if (exact) return 0;
    if (!isDivergence(row.variable)) return atol + rtol * magnitude(familyOf(row));
    const field = keyOf({ step: row.step, variable: row.variable.slice("div_".length) });
    const size = families.has(field) ? magnitude(field) : largest(row.step);
    return atol + rtol * row.peak + (divergenceNoise * size) / row.spacing;
  };
}

const blank = { step: null, variable: null, statistic: null, produced: null, golden: null, tolerance: null };

function differenceOf(ours: PlacedRow | undefined, theirs: PlacedRow | undefined, allowed: number) {
  if (!theirs) return { reason: "not in the golden" };
  if (!ours) return { reason: "only in the golden" };
  const unequal = (statistic: "count" | "peak", tolerance: number | null) => {
    const [produced, golden] = [`${ours[statistic]}`, `${theirs[statistic]}`];
    return { statistic, produced, golden, tolerance, reason: `${statistic}: produced ${produced}, golden ${golden}` };
  };
  if (ours.count !== theirs.count) return unequal("count", null);
  if (!(Math.abs(ours.peak - theirs.peak) <= allowed)) return unequal("peak", allowed);
  // Even equal cells give sums that differ in the last digits, if they are added in another order.
  const tolerance = margin * Math.sqrt(theirs.count) * Math.max(allowed, 1e-11 * theirs.peak);
  const off = Math.max(...theirs.sums.map((sum, at) => Math.abs(sum - (ours.sums[at] as number))));
  if (off <= tolerance) return undefined;
  const sizes = `off by ${off.toExponential(2)}, tolerance ${tolerance.toExponential(2)}`;
  return { statistic: "sums", tolerance, reason: `cells have moved or changed: a weighted sum is ${sizes}` };
}

export function comparePositions(ours: Positions, theirs: Positions, rules: PositionRules): Finding[] {
  const allowed = allowances([...theirs.rows.values()], rules);
  return [...new Map([...theirs.rows, ...ours.rows])].flatMap(([key, { step, variable }]): Finding | [] => {
    const [produced, golden] = [ours.rows.get(key), theirs.rows.get(key)];
    const isExcused = rules.allowNonFinite && !Number.isFinite((produced?.peak ?? 0) + (golden?.peak ?? 0));
    if (isDivergence(variable) && (rules.fieldsOnly || isExcused)) return [];
    const found = differenceOf(produced, golden, golden ? allowed(golden) : 0);
    if (!found) return [];
    const { reason, ...details } = found;
    return {
      label: "POSITIONS",
      fails: true,
      ...blank,
      step,
      variable,
      ...details,
      line: `POSITIONS ${key}: ${reason}`,
    };
  });
}

const belongsTo = ({ digest }: Positions, rows: ReadonlyMap<string, Row>): boolean =>
  digest === fingerprintOf(formatDigest([...rows.values()]));

const stale = (fails: boolean, text: string): Finding => ({ label: "STALE", fails, ...blank, line: `STALE ${text}` });

/** Positions are compared if the golden has them. A row that already fails in the digest is not named again. */
export function compareWithPositions(produced: string, golden: string, rules: PositionRules = {}): Comparison {
  const [ourRows, theirRows] = [parseDigest(produced), parseDigest(golden)];
  const digests = compareRows(ourRows, theirRows, rules);
  const [ourFile, theirFile] = [positionsBeside(produced), positionsBeside(golden)];
  if (!existsSync(theirFile)) return digests;
  const { cures = commandCures } = rules;

  function more(): Finding[] {
    const theirs = parsePositions(theirFile);
    const ours = existsSync(ourFile) ? parsePositions(ourFile) : undefined;
    if (!ours || !belongsTo(ours, ourRows)) {
      return [stale(true, `${produced} has no positions of its own to compare with the golden's. ${cures.produced}`)];
    }
    const found = comparePositions(ours, theirs, rules);
    if (belongsTo(theirs, theirRows)) {
      const told = new Set(digests.findings.map(({ step, variable }) => `${step} ${variable}`));
      return found.filter(({ step, variable }) => !told.has(`${step} ${variable}`));
    }
    const outcome =
      found.length > 0 ? "so it cannot tell whether cells have moved" : "but this run still agrees with it";
    return [stale(found.length > 0, `${theirFile} is older than the digest beside it, ${outcome}. ${cures.golden}`)];
  }
  const findings = [...digests.findings, ...more()];
  return { ...digests, passed: digests.passed && !findings.some(({ fails }) => fails), findings };
}
