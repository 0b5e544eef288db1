// Reads the table of rows from a pipeline's definition, without running anything.
import * as Schema from "effect/Schema";
import { fill, type Json, type Pipeline, quietly, type TargetDefinition } from "../../../graph/index.ts";
import type { Row } from "../polaris/inspect.ts";
import { Table } from "./plan.ts";

/** The pipeline's `omega.plan` target, if it has one. */
export const planOf = ({ targets }: Pipeline): TargetDefinition | undefined =>
  Object.values(targets).find(({ uses }) => uses === "omega.plan");

/** An argument as it was written, with what it reads of `vars` filled in. */
export const withVars = ({ vars }: Pipeline, written: Json | undefined): Json | undefined =>
  quietly(() => fill(written ?? null, (name) => (name === "vars" ? vars : null), new Set()));

/** The rows in the table of that target. */
export function rowsIn(pipeline: Pipeline): Row[] {
  const table = withVars(pipeline, planOf(pipeline)?.with?.table);
  return (Schema.is(Table)(table) ? table : []).map((row) => ({ ...row, former: row.former ?? null }));
}

/** The rows whose machines belong to a host. */
export const rowsOn = (pipeline: Pipeline, site: string): Row[] =>
  rowsIn(pipeline).filter(({ machine }) => pipeline.hosts?.[site]?.machines?.includes(machine));
