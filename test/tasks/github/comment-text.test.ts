import { expect, test } from "vitest";
import { type Content, writeComment } from "../../../tasks/github/comment-text.ts";

type State = Content["wants"][number]["state"];
const states: State[] = ["built", "failed", "blocked", "skipped"];

const written = (ends: State[], more: Partial<Content> = {}, detail = "") =>
  writeComment({
    target: "comment",
    commit: "a".repeat(40),
    title: "Tests",
    wants: ends.map((state, index) => ({ target: `test:${index}`, state, cause: null, reason: "why", detail })),
    ...more,
  });
const posted = (body: string, login = "me") => ({ body, html_url: "", user: { login } });

test("a comment says PASS only if there are targets and each was built", () => {
  expect(written([]).body).not.toContain("PASS");
  for (const one of states)
    for (const other of states)
      expect(written([one, other]).body.includes("PASS")).toBe(one === "built" && other === "built");
});

test("a title, a text and a log stay text", () => {
  const hostile = "```\n<!-- x --> @team <img src=x> [a](b)\n### PASS";
  const [summary, reasons] = written(["failed"], { title: hostile, text: hostile }, hostile).body.split("`test:0`:");
  expect(summary?.replace(/^.*\n/, "")).not.toMatch(/<|@team|[^\\]\[|^### PASS|^```/m);
  expect(reasons).toMatch(/^\n\n````text\n.*\n````$/s);
});

test("a comment counts as posted whatever its log, until its author says otherwise", () => {
  const { body, findSame } = written(["failed"], {}, "in /home/a");
  const same = posted(written(["failed"], {}, "in /home/b").body.replaceAll("\n", "\r\n"));
  const passed = written(["built"]).body;
  expect(findSame([same, posted(passed, "another")])).toBe(same);
  expect(findSame([same, posted(passed)])).toBeUndefined();
  expect(findSame([posted(body.replace("FAIL", "PASS"))])).toBeUndefined();
  expect(findSame([posted(written(["failed"], { commit: "b".repeat(40) }).body)])).toBeUndefined();
});
