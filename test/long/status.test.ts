// `status` as a reviewer sees it, from comments that were posted elsewhere.
import { expect, test } from "vitest";
import { write } from "../../fixtures/sandbox/files.ts";
import { sandbox } from "../support/sandbox.ts";

const rows = [
  ...["aurora/intel", "aurora/intelgpu", "chrysalis/intel", "frontier/craygnu", "frontier/craygnu-mphipcc"],
  ...["pm-cpu/gnu", "pm-gpu/gnugpu"],
].map((row) => ({ row, status: "complete", result: "pass" }));

test("status follows a pull request through an unmerged Polaris, a moved base and a new head", async () => {
  const world = await sandbox();
  const [pr_head, base] = ["pull/1/head", "develop"].map((ref) => world.git("Omega", "rev-parse", ref)) as [
    string,
    string,
  ];
  const polaris = world.commit("polaris", "refs/pull/731/head", { NOTE: "new\n" }, { from: "main" });
  const body = [
    `## Testing\n<!-- omega-pr-test ${JSON.stringify({ schema: 2, pr: 1, pr_head, rows })} -->\n`,
    `Tested the merge of E3SM-Project/Omega#1 into \`develop\` (\`${base.slice(0, 10)}\`) as \`1234567\`, with Polaris \`${polaris.slice(0, 10)}\`.`,
  ].join("\n");
  write(world.path("github/comments/1/1.json"), JSON.stringify({ html_url: "#1", body, user: { login: "requester" } }));
  const status = async (...args: string[]) => (await world.run(["status", ...args])).stdout;

  const all = (await status("--all")).trimEnd().split("\n");
  expect(all).toEqual([
    expect.stringMatching(/^#1 +BLOCKED +7 of 7 rows pass\. It needs polaris#731, which is not merged\.$/),
    expect.stringMatching(/^#2 +NOT READY +7 rows are untested/),
    expect.stringMatching(/^#3 +NOT READY/),
    expect.stringMatching(/^#4 +BLOCKED +It conflicts with develop in index\.md and Driver\.cpp/),
  ]);

  world.git("polaris", "update-ref", "refs/heads/main", polaris);
  world.commit("Omega", "refs/heads/develop", { NOTE: "new\n" });
  expect(JSON.parse(await status("--pr", "1", "--json"))).toMatchObject({
    ready: true,
    summary: "7 of 7 rows pass. Since the tests develop has 1 more commit.",
    next: null,
  });

  world.commit("Omega", "refs/pull/1/head", { MORE: "new\n" });
  const moved = await status("--pr", "1");
  expect(moved).toMatch(/^Omega#1 at \w{7}: NOT READY\. 7 rows are stale; lint has not run\.$/m);
  expect(moved).toMatch(/^chrysalis\/intel +stale \(was pass\) /m);
});
