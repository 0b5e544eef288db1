// The oracle that tests whether a field's total is conserved.
import { many, suggest } from "../../../graph/index.ts";
import { atMost, type Evidence, finite, type Measure, Unmeasurable } from "./evidence.ts";
import { eachField, type Field } from "./fields.ts";
import type { Test } from "./leg.ts";

function integralOf({ cells, spacing }: Field): number {
  let sum = 0;
  for (let at = 0; at < cells.length; at++) sum += cells[at] as number;
  return sum * spacing[0] * spacing[1] * spacing[2];
}

export async function conservation(run: Evidence, test: Test<"conservation">): Promise<Measure[]> {
  const files = run.checkpoints;
  const steps = [...new Set(files.map(({ step }) => step))].sort((a, b) => a - b);
  if (steps.length < 2) throw new Unmeasurable(`a drift needs two saved steps, and ${run.dir} has ${steps.length}`);
  const vectors = test.of.map((names) => many(names));
  const present = new Set<string>();
  const wanted = (variable: string) => {
    present.add(variable);
    return vectors.some((vector) => vector.includes(variable));
  };
  const integrals = new Map<string, number>();
  for (const file of files) {
    const add = (field: Field) => {
      const key = `${file.step} ${field.variable}`;
      integrals.set(key, (integrals.get(key) ?? 0) + integralOf(field));
    };
    await eachField(file, run.ghosts, add, wanted);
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
