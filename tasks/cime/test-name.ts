// Checks the names of CIME tests.
import * as Schema from "effect/Schema";
import { Mistake } from "../../graph/index.ts";

const form = "TYPE.GRID.COMPSET, as in ERS_D.T62_oQU240.COMEGA-IAF";

/** A coupled test. Its row supplies the machine and the compiler. */
export const TestName: Schema.Schema<string> = Schema.String.pipe(
  Schema.pattern(/^\w[\w+-]*(\.\w[\w%+-]*){2}$/, { message: () => `must be ${form}` }),
);

/** Throws a mistake unless `--coupled` is `none` or names tests, so that a slip shows before hours of builds. */
export function checkCoupled(tests: readonly string[]): void {
  if (tests.join().toLowerCase() === "none") return;
  const twice = tests.find((test, index) => tests.indexOf(test) !== index);
  if (twice) throw new Mistake({ message: `--coupled has ${twice} twice. Name each test once.` });
  const wrong = tests.find((test) => !Schema.is(TestName)(test));
  if (wrong)
    throw new Mistake({ message: `--coupled cannot have "${wrong}". Give none alone, or tests named ${form}.` });
}
