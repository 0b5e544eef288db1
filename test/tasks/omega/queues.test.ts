// The job options that the Omega pipeline gives a row.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { queuesOf } from "../../../tasks/omega/plan/row-options.ts";

const { queues } = parse(readFileSync("pipeline.yaml", "utf8")).vars;
const on = (machine: string, given: Record<string, string> = {}) => {
  const options = Object.fromEntries(Object.entries(given).map(([name, value]) => [name, { [machine]: value }]));
  return queuesOf(queues[machine], options, [`${machine}/c`, machine, machine]);
};

test.each([
  ["pm-cpu", {}, {}],
  ["pm-cpu", { walltime: "30m" }, {}],
  ["pm-gpu", { walltime: "2h" }, { qos: "regular" }],
  ["pm-cpu", { walltime: "00:31:00" }, { qos: "regular" }],
  ["frontier", { walltime: "2h" }, { qos: "normal" }],
  ["frontier", { walltime: "3h" }, { qos: "normal", queue: "extended" }],
])("on %s, %j goes to a queue that allows it", (machine, given, added) => {
  const expected = { ...given, ...added };
  expect(on(machine, given)).toEqual({ queue: expected, "coupled-queue": expected });
});

test("the user's queue wins", () => {
  expect(on("pm-cpu", { walltime: "2h", queue: "premium" }).queue).toEqual({ walltime: "2h", qos: "premium" });
});

test("Aurora's coupled cases go to capacity, with CIME's wall time", () => {
  expect(on("aurora")["coupled-queue"]).toEqual({ queue: "capacity", chain: "aurora/c" });
});
