// Failures that no report has told of yet, and the options that would leave them out.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { until } from "../support/command.ts";
import { type Sandbox, sandbox } from "../support/sandbox.ts";

const [row, other] = ["aurora/intel", "aurora/intelgpu"];
const ers = "ERS_D.T62_oQU240.COMEGA-IAF";

// The cases follow one another in one world.
describe("a failure that no report has told of", () => {
  let world: Sandbox;
  beforeAll(async () => {
    world = await sandbox();
  });

  async function report(pr: number, ...args: string[]) {
    const made = await world.make(["report", "--pr", `${pr}`, ...args]);
    const value = made.targets?.["report:aurora"]?.value;
    return { ...made, rows: value?.marker.rows, comment: value && readFileSync(value.path, "utf8") };
  }

  test("cannot be left out before it is read, after --detach, and then counts in status", async () => {
    world.hook(row, "case $1 in build) until [ -e ~/go ]; do sleep 0.1; done ;; esac");
    const begun = await report(2, "--rows", row, "--coupled", "none", "--push", "--submit", "--detach");
    expect(begun.status, begun.stderr).toBe(4);
    writeFileSync(world.on(row, "go"), "");
    const work = world.on(row, "work");
    const summaryOf = (run: string) => `${work}/${run}/aurora_intel/omega_pr/omega_pr_output_for_pr.md`;
    await until(() => readdirSync(work).map(summaryOf).some(existsSync), 200);
    for (const option of ["--not-run", "--no-baseline"]) {
      const { status, stderr } = await report(2, option, "aurora=no time", "--submit");
      expect([status, stderr]).toEqual([2, expect.stringContaining(`${option} is refused for ${row}`)]);
    }
    await world.make([`suite:${row}`, `compare:${row}`, `ctest:${row}`, "--pr", "2", "--submit"]);
    const { rows } = JSON.parse((await world.run(["status", "--pr", "2", "--json"])).stdout);
    expect(rows[0]).toMatchObject({ result: "fail", why: expect.stringMatching(/tasks differ.*not yet in a report/) });
    expect((await report(2, "--not-run", "aurora=no time")).rows).toMatchObject([{ result: "fail" }]);
  });

  test("stays in the comment when --rows leaves its row out, and status is proposed once after posting", async () => {
    const { rows, comment, stderr } = await report(2, "--rows", other, "--force", "--push");
    expect(rows, stderr).toMatchObject([
      { row: other, status: "not-run" },
      { row, result: "fail" },
    ]);
    expect(comment).toContain(`Fail on ${row}: answers change`);
    expect(comment).not.toContain("leaves out the row");
    const posted = await world.make(["post", "--pr", "2", "--post"]);
    expect([posted.next, posted.stderr.match(/ status /g)?.length]).toEqual(["omega-pipeline status --pr 2", 1]);
  });

  test("of a coupled test is not hidden by --coupled none while another test is withheld", async () => {
    world.hook(row, 'case "$1 $2" in cime-build*ERS_D*) exit 1 ;; esac');
    const first = await world.make([`coupled:${row}`, "--pr", "1", "--rows", row, "--push"]);
    expect(first.status, first.stderr).toBe(3);
    const { rows, comment, stderr } = await report(1, "--coupled", "none", "--submit");
    expect(rows, stderr).toMatchObject([{ result: "fail" }]);
    expect(comment).toContain(`\`${ers}\` failed in \`MODEL_BUILD\``);
  });

  test("is not a killed job's, of which --not-run gives a comment", async () => {
    world.commit("Omega", "refs/pull/5/head", { "README.md": (text) => `${text}More.\n` }, { from: "develop" });
    world.hook(row, 'case "$1 $2" in task*/pr5-*/cosine_bell) kill -9 $PPID ;; esac');
    expect((await report(5, "--rows", row, "--coupled", "none", "--push", "--submit")).rows).toBeUndefined();
    const { rows, comment } = await report(5, "--not-run", "aurora=it hangs");
    expect(rows).toMatchObject([{ status: "not-run", result: "none" }]);
    expect(comment).toContain("The last `suite` job was killed, or ended without results");
  });
});
