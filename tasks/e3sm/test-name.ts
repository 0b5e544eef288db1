// The names of E3SM's tests, which may spell out a machine and a compiler.
import * as Schema from "effect/Schema";

export const TestName: Schema.Schema<string> = Schema.String.pipe(
  Schema.pattern(/^\w[\w+-]*(\.\w[\w%+-]*){2,4}$/, {
    message: () => "must be TYPE.GRID.COMPSET[.MACHINE_COMPILER[.TESTMODS]]",
  }),
);

/** The name that CIME gives a test on this machine and compiler, or null if the test names others. */
export function fullNameOf(test: string, machine: string, compiler: string): string | null {
  const named = test.split(".")[3];
  if (named === undefined) return `${test}.${machine}_${compiler}`;
  return named === `${machine}_${compiler}` ? test : null;
}
