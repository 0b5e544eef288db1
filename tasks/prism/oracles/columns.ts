// The oracles that test columns of a run's history files.
import { many, suggest } from "../../../graph/index.ts";
import { atMost, type Evidence, type Measure, shown, Unmeasurable } from "./evidence.ts";
import type { Test } from "./leg.ts";

const divergences = "divergence_history.dat";
const divergenceColumns = ["it", "blocks_number", "time", "divD", "divB", "divJ"];

interface Cell {
  readonly value: number;
  readonly step: number;
  readonly path: string;
  readonly line: number;
}

const placeOf = ({ step, path, line }: Cell): string => `at step ${step} (${path}:${line})`;

/** Fortran may write the exponent with a D, or with no letter once it has three digits. */
function numberIn(token: string): number {
  const [, digits, lettered, bare] =
    /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[ed]([+-]?\d+)|([+-]\d{3}))?$/i.exec(token) ?? [];
  return Number(`${digits}e${lettered ?? bare ?? 0}`);
}

/** A column of a history file: at least one cell, and all of them finite. */
function readColumn(path: string, text: string | null, column: string): Cell[] {
  if (text === null) throw new Unmeasurable(`the run did not write ${path}`);
  const lines = text.split("\n").map((line) => line.trim());
  const header = lines.find((line) => /^VARIABLES/i.test(line))?.match(/(?<=[=\s,]")[^"]+/g) ?? [];
  const names = path.endsWith(divergences) ? divergenceColumns : header;
  const index = names.findIndex((name) => name.toLowerCase() === column.toLowerCase());
  if (index < 0) throw new Unmeasurable(`${path} has no column ${column}. ${suggest(column, names)}`);
  const cells: Cell[] = [];
  for (const [number, line] of lines.entries()) {
    // Only what comes before the first row can be a heading.
    if (line === "" || line.startsWith("#") || (cells.length === 0 && !/^([-+*\d]|nan|inf)/i.test(line))) continue;
    const tokens = line.split(/\s+/);
    if (tokens.length < names.length) {
      throw new Unmeasurable(`${path}:${number + 1} has ${tokens.length} of ${names.length} columns`);
    }
    const [step, value] = [0, index].map((at) => {
      const read = numberIn(tokens[at] as string);
      if (Number.isFinite(read)) return read;
      throw new Unmeasurable(`${names[at]} is ${tokens[at]} at ${path}:${number + 1}, which is not a finite number`);
    }) as [number, number];
    cells.push({ value, step, path, line: number + 1 });
  }
  if (cells.length === 0) throw new Unmeasurable(`${path} has no rows`);
  if (!text.endsWith("\n")) throw new Unmeasurable(`${path}:${lines.length} is cut short`);
  return cells;
}

function perRealm(run: Evidence, column: string, ending = divergences): Cell[][] {
  if (run.basenames.length === 0) throw new Unmeasurable(`no INI in ${run.dir} has an output_basename`);
  const paths = run.basenames.map((basename) => `${run.dir}/${basename}-${ending}`);
  return paths.map((path) => readColumn(path, run.read(path), column));
}

/** The largest magnitude, and where it is. */
function largest(cells: readonly Cell[]): { readonly value: number; readonly where: string } {
  const cell = cells.reduce((best, each) => (Math.abs(each.value) > Math.abs(best.value) ? each : best));
  return { value: Math.abs(cell.value), where: placeOf(cell) };
}

export const bound = (run: Evidence, test: Test<"bound">): Measure[] =>
  many(test.of).map((column) => {
    const { value, where } = largest(perRealm(run, column, test.in).flat());
    return atMost(value, test.max, `max |${column}|`, where);
  });

export const pinned = (run: Evidence, test: Test<"pinned">): Measure[] =>
  many(test.of).map((column) => {
    const { value, where } = largest(perRealm(run, column, test.in).flat());
    const holds = Math.abs(value - test.value) <= test.within * test.value;
    const against = `${holds ? "within" : "not within"} ${shown(test.within * 100)}% of ${shown(test.value)}`;
    return { holds, text: `max |${column}| is ${shown(value)} ${where}, ${against}` };
  });

export const convergence = (coarse: Evidence, fine: Evidence, test: Test<"convergence">): Measure[] =>
  many(test.of).map((column) => {
    const last = (run: Evidence) => largest(perRealm(run, column, test.in).flatMap((cells) => cells.slice(-1)));
    const [from, to] = [last(coarse), last(fine)];
    const change = `|${column}| goes from ${shown(from.value)} ${from.where} to ${shown(to.value)} ${to.where}`;
    const order = Math.log2(from.value / to.value) / Math.log2(test.ratio ?? 2);
    if (!Number.isFinite(order)) throw new Unmeasurable(`${change}, which gives no order`);
    const holds = order >= test.order;
    return { holds, text: `${change}: order ${shown(order)}, ${holds ? "at least" : "below"} ${test.order}` };
  });

/** Whether the run's last time step was cut short, in each realm. */
export const lastStepUnder = (run: Evidence, share: number): Measure[] =>
  perRealm(run, "time", "residuals.dat").map((cells) => {
    const times = [...(cells[0]?.step === 0 ? [] : [0]), ...cells.map(({ value }) => value)];
    const steps = times.slice(1).map((time, index) => time - (times[index] as number));
    const ratio = (steps.at(-1) ?? 0) / (steps[0] ?? 0);
    const holds = ratio > 0 && ratio < share;
    const where = placeOf(cells.at(-1) as Cell);
    return { holds, text: `the last time step is ${shown(ratio)} of the first ${where}, and must be under ${share}` };
  });

/** For each step, the largest magnitude among the realms. */
function maximaOf(run: Evidence, column: string): Map<number, Cell> {
  const byStep = new Map<number, Cell>();
  for (const cell of perRealm(run, column).flat()) {
    const value = Math.abs(cell.value);
    if (value > (byStep.get(cell.step)?.value ?? -1)) byStep.set(cell.step, { ...cell, value });
  }
  return byStep;
}

/** At every step, the run's maximum against the reference's. */
export function sameHistory(run: Evidence, reference: Evidence, column: string, max: number): Measure {
  const [ours, theirs] = [maximaOf(run, column), maximaOf(reference, column)];
  const lone = [...ours.values(), ...theirs.values()].find(({ step }) => !(ours.has(step) && theirs.has(step)));
  if (lone) throw new Unmeasurable(`only one run has ${column} ${placeOf(lone)}`);
  const against = ({ step }: Cell) => (theirs.get(step) as Cell).value;
  const gap = (cell: Cell) => Math.abs(cell.value - against(cell));
  const worst = [...ours.values()].reduce((best, each) => (gap(each) > gap(best) ? each : best));
  const scale = largest([...theirs.values()]).value || 1;
  const where = `${placeOf(worst)}, where it is ${worst.value} against ${against(worst)}`;
  return atMost(gap(worst) / scale, max, `the relative difference in max |${column}|`, where);
}
