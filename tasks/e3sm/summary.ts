// Ends `make` with the verdict of each test, so that a test that was not compared does not read as a pass.
import * as Schema from "effect/Schema";
import type { Pipeline } from "../../graph/index.ts";
import type { SummaryPart } from "../family.ts";
import { Tested, verdictOf } from "./test-result.ts";

export const summaryPart =
  (pipeline: Pipeline): SummaryPart =>
  ({ outcomes, next }) => {
    const tests = [...outcomes.values()].flatMap(({ target, verdict }) =>
      pipeline.targets[target.split(":")[0] ?? ""]?.uses === "cime.test" && Schema.is(Tested)(verdict)
        ? [{ target, status: verdictOf(verdict) }]
        : [],
    );
    if (!tests.some(({ status }) => status === "NOT COMPARED")) return undefined;
    return { text: tests.map(({ target, status }) => `${status}: ${target}\n`).join(""), next };
  };
