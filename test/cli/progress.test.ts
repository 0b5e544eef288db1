import { describe, expect, test } from "vitest";
import { frame, observe, type Steps } from "../../cli/display/live-frame.ts";
import type { Event } from "../../graph/index.ts";
import { until } from "../support/command.ts";
import { project } from "../support/project.ts";
import { hasTerminal, onTerminal } from "../support/terminal.ts";

function drawn(events: Event[], columns = 80, rows = 24) {
  const steps: Steps = new Map();
  for (const event of events) observe(steps, event, 10);
  return frame([...steps.values()], 75, { columns, rows }, (_, text) => text);
}

const started = (target: string, expected?: number): Event => ({ type: "started", target, reason: "new", expected });

describe("the frame", () => {
  const events: Event[] = [
    started("build:a/gnu", 120),
    { type: "progress", target: "build:a/gnu", text: "45%" },
    { type: "wanted", target: "suite:a/gnu" },
    { type: "ended", outcome: { target: "build:b/cray", state: "failed", reason: "" } },
    started("case:b/cray/ERS"),
    { type: "status", target: "case:b/cray/ERS", text: "job 7 is queued (Priority)" },
    started("lint"),
  ];

  test("has a row for each shared id, and lists the rest", () => {
    expect(drawn(events)).toEqual([
      "a/gnu   ▸ build  · suite",
      "  build     1m05s of ~2m00s  45%  new",
      "b/cray  ✗ build  ▸ case",
      "  case/ERS  1m05s            job 7 is queued (Priority)",
      "lint        1m05s            new",
      "1/5 ended, 1 failed, 3 working, 1m15s",
    ]);
  });

  test("shortens a row in a narrow window, and counts what a short one hides", () => {
    expect(drawn(events, 24)[0]).toBe("a/gnu   ▸· 0/2");
    expect(drawn(events, 80, 4).slice(0, 2)).toEqual(["build:a/gnu  1m05s of ~2m00s  45%  new", "and 2 more"]);
  });

  test("fits any window", () => {
    for (const columns of [1, 2, 9, 30, 61]) {
      for (let rows = 2; rows < 9; rows++) {
        const lines = drawn(events, columns, rows);
        expect(lines.length).toBeLessThan(rows);
        for (const line of lines) expect(line.length).toBeLessThan(columns);
      }
    }
  });

  test("shows no control characters", () => {
    expect(drawn([{ type: "status", target: "a\tb", text: "\x1b[2Jx\r\ny" }])[0]).toBe("a b  1m05s  x y");
  });
});

test.runIf(hasTerminal)("on a terminal the view is drawn, and Ctrl-C erases it", async () => {
  const { dir } = project(`
    targets:
      last: { needs: [slow], run: "true" }
      slow: { needs: [quick], run: sleep 600 }
      quick: { run: echo hello }`);
  const terminal = onTerminal(["make", "--verbose"], dir);
  await terminal.shows(/1\/3 ended, 1 working/).finally(() => terminal.type("\x03"));
  const { status, seen } = await terminal.ended;
  expect(status).toBe(130);
  expect(seen).toContain("hello");
  expect(seen).toMatch(/built +quick/);
  expect(seen).not.toMatch(/blocked +last/);
  expect(seen.replaceAll("\x1b", "ESC")).not.toMatch(/ESC\[(\d+m|\?25l)/);
  const afterErasing = seen.slice(seen.lastIndexOf("\x1b[2K"));
  expect(afterErasing).toContain("Interrupted.");
  expect(afterErasing).not.toContain("working");
});

describe("--trace", () => {
  const pipeline = `
    targets:
      all: { needs: [late, early], run: "true" }
      early: { run: "echo early >>$RAN; until [ -e begun ]; do sleep 0.02; done" }
      late: { needs: [early, beside], run: "true" }
      beside: { run: "touch begun; until [ -e go ]; do sleep 0.02; done" }`;

  test("writes lanes that do not overlap and prints the critical path, also when nothing is to do", async () => {
    const { start, read, write, remove } = project(pipeline);
    const make = () => start(["make", "-v", "-j", "2", "--trace", "t.json"]);
    const first = make();
    await until(() => /built +early/.test(first.seen.stderr)).finally(() => write({ go: "" }));
    expect((await first.ended).stderr).toMatch(/Critical path.*\n {2}beside .*\n {2}late .*\n {2}all /);
    const events: any[] = JSON.parse(read("t.json")).traceEvents;
    expect(events.map(({ name }) => name).sort()).toEqual(["all", "beside", "early", "late"]);
    expect(new Set(events.map(({ tid }) => tid)).size).toBe(2);
    for (const [index, { tid, ts, dur }] of events.entries()) {
      for (const later of events.slice(index + 1)) expect(later.tid !== tid || later.ts >= ts + dur).toBe(true);
    }
    remove("t.json");
    expect((await make().ended).stderr).toContain("Critical path: nothing ran.");
    expect(JSON.parse(read("t.json"))).toEqual({ traceEvents: [] });
  });

  test("refuses a file that it cannot write before anything runs", async () => {
    const { run, ran } = project(pipeline);
    const { status, stderr } = await run(["make", "--trace", "missing/t.json"]);
    expect([status, ran()]).toEqual([2, []]);
    expect(stderr).toContain('--trace cannot write "missing/t.json"');
  });
});
