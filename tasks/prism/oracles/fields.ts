// Reads a checkpoint's three-dimensional fields with their geometry.
import { type Checkpoint, finite, Unmeasurable } from "./evidence.ts";

type Triple = readonly [z: number, y: number, x: number];

/** The interior of one variable on one block. */
export interface Field {
  readonly variable: string;
  readonly cells: Float64Array;
  readonly size: Triple;
  readonly spacing: Triple;
  /** The corner of the interior. */
  readonly corner: Triple;
}

const triple = (make: (axis: number) => number): Triple => [make(0), make(1), make(2)];
const geometryNames = ["origin", "dxdydz"];

function firstNonFinite(cells: Float64Array): number | undefined {
  for (let at = 0; at < cells.length; at++) if (!Number.isFinite(cells[at])) return cells[at];
  return undefined;
}

/** Visits a checkpoint's three-dimensional datasets, all of whose cells must be finite. */
export async function eachField(
  file: Checkpoint,
  ghosts: number,
  use: (field: Field) => void,
  wanted: (variable: string) => boolean = () => true,
): Promise<void> {
  const geometry = new Map<string, Float64Array>();
  await file.visit(
    (variable) => geometryNames.includes(variable),
    ({ name, values }) => geometry.set(name, values),
  );
  await file.visit(wanted, ({ name, variable, shape, values: cells }) => {
    if (shape.length !== 3) return;
    if (cells.length === 0) throw new Unmeasurable(`${name} in ${file.path} has only ghost cells`);
    finite(firstNonFinite(cells) ?? 0, `a cell of ${name} in ${file.path}`);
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
