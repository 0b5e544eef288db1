// Reads the table of rows from a pipeline's definition, without running anything.
import * as Schema from "effect/Schema";
import { fill, type Pipeline, quietly, type TargetDefinition } from "../../../graph/index.ts";
import type { Row } from "../polaris/inspect.ts";
import { Table } from "./plan.ts";

/** The pipeline's `omega.plan` target, if it has one. */
export const planOf = ({ targets }: Pipeline): TargetDefinition | undefined =>
  Object.values(targets).find(({ uses }) => uses === "omega.plan");

/** The rows in the table of that target. */
export function rowsIn(pipeline: Pipeline): Row[] {
  const vars = (name: string) => (name === "vars" ? pipeline.vars : null);
  const table = quietly(() => fill(planOf(pipeline)?.with?.table ?? null, vars, new Set()));
  return (Schema.is(Table)(table) ? table : []).map((row) => ({ ...row, former: row.former ?? null }));
}

/** The rows whose machines belong to a host. */
export const rowsOn = (pipeline: Pipeline, site: string): Row[] =>
  rowsIn(pipeline).filter(({ machine }) => pipeline.hosts?.[site]?.machines?.includes(machine));
