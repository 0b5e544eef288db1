// Pairs the cells of two runs by their centres.
import { memo } from "../../../graph/index.ts";
import type { Field } from "./fields.ts";

/** Numbers the cell centres that it meets, rounded to 12 decimals, so that two runs' cells can be paired. */
export class Centres {
  count = 0;
  /** An index for each x coordinate, shared by all rows. */
  readonly #places = new Map<number, number>();
  /** For each row of cells with one y and z, the numbers of its centres by the index of their x. */
  readonly #rows = new Map<string, number[]>();
  readonly #byBlock = new Map<string, Int32Array>();

  /** The number of each cell's centre, in the order of the field's cells. */
  of(field: Field): Int32Array {
    return memo(this.#byBlock, `${field.size} ${field.spacing} ${field.corner}`, () => this.#numbered(field));
  }

  #numbered({ size, spacing, corner, cells }: Field): Int32Array {
    const along = (axis: 0 | 1 | 2) =>
      Array.from({ length: size[axis] }, (_, cell) =>
        Number((corner[axis] + (cell + 0.5) * spacing[axis]).toFixed(12)),
      );
    const places = along(2).map((x) => memo(this.#places, x, () => this.#places.size));
    const ys = along(1);
    const numbers = new Int32Array(cells.length);
    let at = 0;
    for (const z of along(0)) {
      for (const y of ys) {
        const row = memo(this.#rows, `y=${y}, z=${z}`, () => []);
        for (const place of places) {
          row[place] ??= this.count++;
          numbers[at++] = row[place];
        }
      }
    }
    return numbers;
  }

  /** As in `x=0.5, y=0.5, z=1.5`. It searches them all. */
  name(number: number): string {
    const [name, row] = [...this.#rows].find(([, row]) => row.includes(number)) ?? ["", []];
    return `x=${[...this.#places.keys()][row.indexOf(number)]}, ${name}`;
  }
}
