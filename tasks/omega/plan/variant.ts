// A run with another suite or build type than the standard one, which `--suite` and `--debug` ask for.
import * as Schema from "effect/Schema";
import { asText, type JsonObject, Mistake } from "../../../graph/index.ts";

export const standardSuite = "omega_pr";

export const Variant = Schema.Struct({
  suite: Schema.optionalWith(Schema.String, { default: () => standardSuite }),
  debug: Schema.optionalWith(Schema.Boolean, { default: () => false }),
});
export type Variant = typeof Variant.Type;

export const isStandard = ({ suite, debug }: Variant): boolean => suite === standardSuite && !debug;

export const variantIn = ({ suite, debug }: JsonObject): Variant => ({
  suite: asText(suite) || standardSuite,
  debug: debug === true,
});

/** The directories that lie beside a suite's. */
const taken = ["build", "ctest", "coupled", "control", "fields"];

/** Throws a mistake unless the suite's name can name its directory. */
export function checkSuite({ suite }: Variant): void {
  if (/^[a-z0-9][a-z0-9_-]{0,63}$/.test(suite) && !taken.includes(suite)) return;
  throw new Mistake({
    message: `--suite cannot be "${suite}". Name one of Polaris's ocean suites, in lower case, as in omega_nightly.`,
  });
}
