import * as Schema from "effect/Schema";
import type { Pipeline, TargetDefinition } from "../../graph/language/pipeline.ts";
import type { Row } from "../polaris/inspect.ts";

/** The target that makes a pipeline Omega's. */
export const planOf = ({ targets }: Pipeline): TargetDefinition | undefined =>
  Object.values(targets).find(({ uses }) => uses === "omega.plan");

const Table = Schema.Array(
  Schema.Struct({
    machine: Schema.String,
    compiler: Schema.String,
    mpi: Schema.String,
    former: Schema.optional(Schema.String),
  }),
);

/** The rows of its table that belong to a host. */
export function rowsOn(pipeline: Pipeline, site: string): Row[] {
  const table = planOf(pipeline)?.with?.table;
  return (Schema.is(Table)(table) ? table : [])
    .filter(({ machine }) => pipeline.hosts?.[site]?.machines?.includes(machine))
    .map(({ machine, compiler, mpi, former = null }) => ({ machine, compiler, mpi, former }));
}
