import { memo } from "../../graph/memo.ts";
import { suggest } from "../../graph/suggest.ts";
import { atMost, type Checkpoint, type Evidence, finite, type Measure, Unmeasurable } from "./evidence.ts";
import { listOf, type Test } from "./leg.ts";

type Triple = readonly [z: number, y: number, x: number];

/** The interior of one variable on one block. */
interface Field {
  readonly variable: string;
  readonly cells: Float64Array;
  readonly size: Triple;
  readonly spacing: Triple;
  /** The corner of the interior. */
  readonly corner: Triple;
}

const triple = (make: (axis: number) => number): Triple => [make(0), make(1), make(2)];
const geometryNames = ["origin", "dxdydz"];

async function eachField(
  file: Checkpoint,
  ghosts: number,
  wanted: (variable: string) => boolean,
  use: (field: Field) => void,
): Promise<void> {
  const geometry = new Map<string, Float64Array>();
  await file.visit(
    (variable) => geometryNames.includes(variable),
    ({ name, values }) => geometry.set(name, values),
  );
  await file.visit(wanted, ({ name, variable, shape, values: cells }) => {
    if (shape.length !== 3) return;
    if (cells.length === 0) throw new Unmeasurable(`${name} in ${file.path} has only ghost cells`);
    finite(cells.find((value) => !Number.isFinite(value)) ?? 0, `a cell of ${name} in ${file.path}`);
    const [origin, spacing] = geometryNames.map((part) => {
      const dataset = name.slice(0, -variable.length) + part;
      const values = geometry.get(dataset);
      if (values?.length !== 3) throw new Unmeasurable(`${file.path} has no ${dataset} of three numbers`);
      return triple((axis) => finite(values[axis] as number, `${dataset} in ${file.path}`));
    }) as [Triple, Triple];
    const corner = triple((axis) => (origin[axis] as number) + ghosts * (spacing[axis] as number));
    use({ variable, cells, size: shape as Triple, spacing, corner });
  });
}

export async function conservation(run: Evidence, test: Test<"conservation">): Promise<Measure[]> {
  const files = run.checkpoints;
  const steps = [...new Set(files.map(({ step }) => step))].sort((a, b) => a - b);
  if (steps.length < 2) throw new Unmeasurable(`a drift needs two saved steps, and ${run.dir} has ${steps.length}`);
  const vectors = test.of.map((names) => listOf(names));
  const present = new Set<string>();
  const wanted = (variable: string) => present.add(variable) && vectors.flat().includes(variable);
  const integrals = new Map<string, number>();
  for (const file of files) {
    await eachField(file, run.ghosts, wanted, ({ variable, cells, spacing }) => {
      const part = cells.reduce((sum, value) => sum + value, 0) * spacing[0] * spacing[1] * spacing[2];
      const key = `${file.step} ${variable}`;
      integrals.set(key, (integrals.get(key) ?? 0) + part);
    });
  }
  const series = (variable: string) =>
    steps.map((step) => {
      const integral = integrals.get(`${step} ${variable}`);
      if (integral !== undefined) return finite(integral, `the integral of ${variable} at step ${step} in ${run.dir}`);
      const hint = present.has(variable) ? "" : `. ${suggest(variable, present)}`;
      throw new Unmeasurable(`step ${step} in ${run.dir} has no field ${variable}${hint}`);
    });
  return vectors.flatMap((vector) => {
    const scale = Math.max(...vector.flatMap(series).map(Math.abs));
    if (scale === 0) throw new Unmeasurable(`every integral of ${vector.join(", ")} in ${run.dir} is 0`);
    return vector.map((variable) => {
      const drifts = series(variable).map((integral, _, [first = 0]) => Math.abs(integral - first) / scale);
      const worst = Math.max(...drifts);
      const where = `at step ${steps[drifts.indexOf(worst)]} (${run.dir})`;
      return atMost(worst, test.max, `the relative drift of the integral of ${variable}`, where);
    });
  });
}

/** Numbers the cell centres that it meets, rounded to 12 decimals, so that two runs' cells can be paired. */
class Centres {
  readonly numbers = new Map<string, number>();
  readonly #byBlock = new Map<string, number[]>();

  of({ size, spacing, corner }: Field): readonly number[] {
    return memo(this.#byBlock, `${size} ${spacing} ${corner}`, () => {
      const [zs, ys, xs] = size.map((length, axis) =>
        Array.from({ length }, (_, cell) =>
          Number(((corner[axis] as number) + (cell + 0.5) * (spacing[axis] as number)).toFixed(12)),
        ),
      ) as [number[], number[], number[]];
      const names = zs.flatMap((z) => ys.flatMap((y) => xs.map((x) => `x=${x}, y=${y}, z=${z}`)));
      return names.map((name) => memo(this.numbers, name, () => this.numbers.size + 1));
    });
  }

  name(number: number): string | undefined {
    return [...this.numbers.keys()][number - 1];
  }
}

/** Each variable's values at the last saved step, by the number of the cell's centre. */
async function lastCells(run: Evidence, centres: Centres) {
  const files = run.checkpoints;
  const step = Math.max(...files.map((file) => file.step));
  const variables = new Map<string, number[]>();
  for (const file of files.filter((each) => each.step === step)) {
    await eachField(
      file,
      run.ghosts,
      () => true,
      (field) => {
        const values = memo(variables, field.variable, () => []);
        for (const [index, centre] of centres.of(field).entries()) {
          if (centre in values) throw new Unmeasurable(`${file.path} repeats the cell at ${centres.name(centre)}`);
          values[centre] = field.cells[index] as number;
        }
      },
    );
  }
  if (variables.size === 0) throw new Unmeasurable(`${run.dir} has no checkpoint with fields`);
  return { step, variables };
}

export async function equivalence(run: Evidence, reference: Evidence, max: number): Promise<Measure[]> {
  const centres = new Centres();
  const [ours, theirs] = [await lastCells(run, centres), await lastCells(reference, centres)];
  if (ours.step !== theirs.step) {
    throw new Unmeasurable(`${run.dir} ends at step ${ours.step}, and ${reference.dir} at step ${theirs.step}`);
  }
  return [...new Set([...ours.variables.keys(), ...theirs.variables.keys()])].map((variable) => {
    const [a = [], b = []] = [ours.variables.get(variable), theirs.variables.get(variable)];
    let [scale, worst, at] = [0, -1, 0];
    for (let centre = 1; centre <= centres.numbers.size; centre++) {
      const [value, other] = [a[centre], b[centre]];
      if (value === undefined && other === undefined) continue;
      if (value === undefined || other === undefined) {
        const [has, lacks] = value === undefined ? [reference, run] : [run, reference];
        throw new Unmeasurable(`${has.dir} has ${variable} at ${centres.name(centre)}, and ${lacks.dir} does not`);
      }
      scale = Math.max(scale, Math.abs(other));
      if (Math.abs(value - other) > worst) [worst, at] = [Math.abs(value - other), centre];
    }
    const where = `at step ${ours.step}, ${centres.name(at)} (${a[at]} in ${run.dir}, ${b[at]} in ${reference.dir})`;
    if (scale === 0 && worst > 0)
      return { holds: false, text: `${variable} must be 0 everywhere, but is not ${where}` };
    return atMost(worst / (scale || 1), max, `the relative difference in ${variable}`, where);
  });
}
