// The oracle that tests whether two runs give the same fields.
import { memo } from "../../../graph/index.ts";
import { Centres } from "./centres.ts";
import { atMost, type Evidence, type Measure, Unmeasurable } from "./evidence.ts";
import { eachField } from "./fields.ts";

/** One variable on one block, with the number of each cell's centre. */
interface Part {
  readonly path: string;
  readonly numbers: Int32Array;
  readonly cells: Float64Array;
}

/** Each variable's cells at the last saved step. */
async function lastCells(run: Evidence, centres: Centres) {
  const step = run.checkpoints.reduce((last, file) => Math.max(last, file.step), 0);
  const variables = new Map<string, Part[]>();
  for (const file of run.checkpoints.filter((each) => each.step === step)) {
    await eachField(file, run.ghosts, (field) => {
      memo(variables, field.variable, () => []).push({
        path: file.path,
        numbers: centres.of(field),
        cells: field.cells,
      });
    });
  }
  if (variables.size === 0) throw new Unmeasurable(`${run.dir} has no checkpoint with fields`);
  return { step, variables };
}

/** Puts each cell at its centre's number. Cells are finite, so NaN marks a centre that has none. */
function spread(parts: readonly Part[], centres: Centres, values: Float64Array): void {
  values.fill(NaN);
  for (const { path, numbers, cells } of parts) {
    for (let at = 0; at < cells.length; at++) {
      const centre = numbers[at] as number;
      if (!Number.isNaN(values[centre])) throw new Unmeasurable(`${path} repeats the cell at ${centres.name(centre)}`);
      values[centre] = cells[at] as number;
    }
  }
}

/** The largest difference and its centre, the reference's largest magnitude, and the first centre that one side lacks. */
function contrast(ours: Float64Array, theirs: Float64Array) {
  const found = { worst: -1, at: 0, scale: 0, lone: -1 };
  for (let centre = 0; centre < ours.length; centre++) {
    const value = ours[centre] as number;
    const other = theirs[centre] as number;
    if (Number.isNaN(value) !== Number.isNaN(other)) return { ...found, lone: centre };
    if (Math.abs(other) > found.scale) found.scale = Math.abs(other);
    if (Math.abs(value - other) > found.worst) {
      found.worst = Math.abs(value - other);
      found.at = centre;
    }
  }
  return found;
}

export async function equivalence(run: Evidence, reference: Evidence, max: number): Promise<Measure[]> {
  const centres = new Centres();
  const [ours, theirs] = [await lastCells(run, centres), await lastCells(reference, centres)];
  if (ours.step !== theirs.step) {
    throw new Unmeasurable(`${run.dir} ends at step ${ours.step}, and ${reference.dir} at step ${theirs.step}`);
  }
  const [a, b] = [new Float64Array(centres.count), new Float64Array(centres.count)];
  return [...new Set([...ours.variables.keys(), ...theirs.variables.keys()])].map((variable) => {
    spread(ours.variables.get(variable) ?? [], centres, a);
    spread(theirs.variables.get(variable) ?? [], centres, b);
    const { worst, at, scale, lone } = contrast(a, b);
    if (lone >= 0) {
      const [has, lacks] = Number.isNaN(a[lone]) ? [reference, run] : [run, reference];
      throw new Unmeasurable(`${has.dir} has ${variable} at ${centres.name(lone)}, and ${lacks.dir} does not`);
    }
    const where = `at step ${ours.step}, ${centres.name(at)} (${a[at]} in ${run.dir}, ${b[at]} in ${reference.dir})`;
    if (scale === 0 && worst > 0) {
      return { holds: false, text: `${variable} must be 0 everywhere, but is not ${where}` };
    }
    return atMost(worst / (scale || 1), max, `the relative difference in ${variable}`, where);
  });
}
