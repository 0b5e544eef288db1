import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseTestStatus } from "../../tasks/cime/test-status.ts";
import { judge, summaryOf } from "../../tasks/e3sm/test-result.ts";
import { scratch } from "../support/command.ts";
import { lifeCycle, ROW, workspace } from "../support/e3sm.ts";

describe.concurrent("E3SM's pipeline", () => {
  test("the life cycle of a baseline in a directory", async () => {
    const dir = scratch();
    await lifeCycle({
      store: `file://${dir}`,
      expire: () => {
        for (const name of readdirSync(dir).filter((each) => each.includes("baselines")))
          rmSync(join(dir, name), { recursive: true });
      },
      breakDown: () => {
        rmSync(dir, { recursive: true });
        writeFileSync(dir, "");
      },
    });
  });

  test("a test that exits 0 without having run is not blessed", async () => {
    const store = scratch();
    const ended = await workspace({ answer: "vanish" }).make([`bless:${ROW}`, "--bless", "--store", `file://${store}`]);
    expect([ended.status, readdirSync(store)]).toEqual([1, []]);
    expect(ended.summary).toContain("| RUN | PEND |");
  });
});

test.each([
  ["PASS t RUN\nPASS t BASELINE", "BASELINE", 0, "PASS"],
  ["PASS t RUN", undefined, 0, "PASS"],
  ["PASS t RUN", "BASELINE", 0, "FAIL"],
  ["PASS t RUN", "GENERATE", 0, "FAIL"],
  ["PASS t RUN", undefined, 100, "FAIL"],
  ["PASS t MODEL_BUILD", undefined, 0, "PEND"],
  ["PASS t RUN\nFAIL t BASELINE master: ERROR BFAIL", "BASELINE", 0, "DIFF"],
] as const)("%j, asked for %s, with exit status %i is %s", (text, asked, exit, status) => {
  expect(judge(parseTestStatus(`${text}\n`), asked, exit).status).toBe(status);
});

test("text stays text in the summary", () => {
  const phases = [{ name: "RUN", status: "FAIL", comment: "a|b <i>\n::error::x" }];
  const facts = { commit: "c", image: null, cpu: "cpu", cores: 1, baseline: "not compared", dir: "" };
  expect(summaryOf({ test: "t", status: "FAIL", problem: "", phases, ...facts }, [])).toContain(
    "| RUN | FAIL | a\\|b &lt;i&gt; ::error::x |",
  );
});
