import * as Schema from "effect/Schema";
import type { Pipeline, TargetDefinition } from "../../../graph/language/pipeline.ts";
import type { Row } from "../polaris/inspect.ts";
import { Table } from "./plan.ts";

/** The target that makes a pipeline Omega's. */
export const planOf = ({ targets }: Pipeline): TargetDefinition | undefined =>
  Object.values(targets).find(({ uses }) => uses === "omega.plan");

/** The rows of its table. */
export function rowsIn(pipeline: Pipeline): Row[] {
  const table = planOf(pipeline)?.with?.table;
  return (Schema.is(Table)(table) ? table : []).map((row) => ({ ...row, former: row.former ?? null }));
}

/** Those that belong to a host. */
export const rowsOn = (pipeline: Pipeline, site: string): Row[] =>
  rowsIn(pipeline).filter(({ machine }) => pipeline.hosts?.[site]?.machines?.includes(machine));
