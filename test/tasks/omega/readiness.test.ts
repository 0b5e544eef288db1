// READY is said only of a pull request whose every row has a pass that can be believed.
import { describe, expect, test } from "vitest";
import type { Comment } from "../../../tasks/github/comments.ts";
import { postedVerdicts } from "../../../tasks/omega/comments/posted-verdicts.ts";
import type { PullNow } from "../../../tasks/omega/comments/pull.ts";
import { testedWith } from "../../../tasks/omega/comments/tested-with.ts";
import { readiness } from "../../../tasks/omega/status/readiness.ts";
import { type LocalVerdict, rowStatus } from "../../../tasks/omega/status/row-status.ts";

const head = "a".repeat(40);
const pull: PullNow = { head, base: "develop", isOpen: true, isMerged: false, isDraft: false, mergeable: null };
const merge = { conflicts: [], moved: null, unmerged: [] };

function comment(row: object = {}, more: Partial<Comment> = {}, around = (marker: string) => marker): Comment {
  const rows = [{ row: "m/gnu", status: "complete", result: "pass", ...row }];
  const marker = `<!-- omega-pr-test ${JSON.stringify({ schema: 2, pr: 1, pr_head: head, rows })} -->`;
  return { html_url: "#", user: { login: "Requester" }, body: `## Testing\n${around(marker)}\n`, ...more };
}

function stateOf(comments: Comment[], local?: Partial<LocalVerdict>, facts: object = {}) {
  const present = { ...pull, pr: 1, requester: "requester", manifest: undefined, reports: [] };
  const here = { path: "r.md", why: null, standing: "current", status: "complete", result: "pass" } as const;
  const common = { targets: [], isLeftOut: false };
  const posted = postedVerdicts(comments, present).get("m/gnu") ?? [];
  const rows = [
    rowStatus({ ...common, row: "m/gnu", comments: posted, local: local && { ...here, ...local } }),
    rowStatus({ ...common, row: "lint", comments: [], local: undefined, ci: { state: "passed", url: "#" } }),
  ];
  return readiness({ pull, merge, rows, ...facts }).state;
}

const fail = { result: "fail" } as const;
const old = { pr_head: "b".repeat(40) };
const member = { user: { login: "colleague" }, author_association: "MEMBER" };
const stranger = { user: { login: "someone" }, author_association: "CONTRIBUTOR" };

describe("a pull request", () => {
  test.each<[string, Comment[]]>([
    ["the requester's pass", [comment()]],
    [
      "a member's pass for a row that the requester could not run",
      [comment({}, member), comment({ status: "not-run", result: "none" })],
    ],
    ["a pass after a failure", [comment(fail), comment()]],
    ["a stranger's failure", [comment(), comment(fail, stranger)]],
    ["a later failure of an old head", [comment(), comment({ ...fail, ...old })]],
  ])("is ready with %s", (_, comments) => expect(stateOf(comments)).toBe("READY"));

  test.each<[string, Comment[], Partial<LocalVerdict>?]>([
    ["no comment", []],
    ["a pass that is not posted", [], {}],
    ["a stranger's pass", [comment({}, stranger)]],
    ["a pass of an old head", [comment(old)]],
    ["a pass of another pull request", [comment({ pr: 2 })]],
    ["an edited pass", [comment({}, { created_at: "1", updated_at: "2" })]],
    ["an inconclusive row", [comment({ result: "none" })]],
    ["a pass without a baseline", [comment({ no_baseline: "too old" })]],
    ["a pass that was not run", [comment({ status: "not-run" })]],
    ["a member's failure before the requester's pass", [comment(fail, member), comment()]],
    [
      "a member's failure that they then called not run",
      [comment(fail, member), comment({ status: "not-run", result: "none" }, member), comment()],
    ],
    ["a quoted pass", [comment(fail), comment({}, {}, (marker) => `> ${marker}`)]],
    ["a pass in a code block", [comment(fail), comment({}, {}, (marker) => `\`\`\`\n${marker}\n\`\`\``)]],
    [
      "a pass for another base",
      [comment({}, {}, (marker) => `${marker}\nTested the merge of it into \`next\` (\`1234567\`) as \`1\``)],
    ],
    ["a failure here since the pass", [comment()], fail],
    ["work here that has run again", [comment()], { standing: "overtaken" }],
  ])("is not ready with %s", (_, comments, local) => expect(stateOf(comments, local)).toBe("NOT READY"));

  test.each([
    [{ pull: undefined }, "NOT READY"],
    [{ merge: undefined }, "NOT READY"],
    [{ pull: { ...pull, isDraft: true } }, "NOT READY"],
    [{ pull: { ...pull, isOpen: false } }, "CLOSED"],
    [{ merge: { ...merge, conflicts: ["a"] } }, "BLOCKED"],
    [{ merge: { ...merge, unmerged: ["polaris#7"] } }, "BLOCKED"],
  ])("that passes, with %j, is %s", (facts, state) => expect(stateOf([comment()], undefined, facts)).toBe(state));
});

test("a comment's sentence gives the commits that its marker lacks", () => {
  const sentence =
    "Tested the merge of E3SM-Project/Omega#2 (`1111111`) into `develop` (`2222222`) with E3SM-Project/Omega#5 (`3333333`) merged in as `4444444`, against `v1` with E3SM-Project/Omega#6 (`5555555`) merged in, as `6666666`, with Polaris `main` (`7777777`). The baseline ran with another Polaris (`8888888`).";
  expect(testedWith(sentence)).toEqual({
    base: { branch: "develop", commit: "2222222" },
    merges: [{ pr: 5, commit: "3333333" }],
    polaris: ["7777777"],
  });
});
