import { rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { type Targets, World } from "./world.ts";

const copy = { inputs: ["in"], outputs: ["a.out"], run: "cat in > a.out" };
const reader = { needs: ["a"], outputs: ["b.out"], run: "cat a.out > b.out" };
const chain = (a: Targets[string] = {}) => new World({ a: { ...copy, ...a }, b: reader }, { in: "one" });
const claiming = ["observe", "claim", "observe"];
const building = [...claiming, "begin", "run", "commit", "release"];
const failing = [...claiming, "begin", "run", "fail", "release"];

describe("the order of the steps", () => {
  test("a target is observed again under its claim, and is recorded and released before its dependent", async () => {
    const world = chain();
    const { calls } = await world.make("b");
    expect(calls).toEqual(["a", "b"].flatMap((label) => building.map((step) => `${step} ${label}`)));
    expect(world.read("b.out")).toBe("one");
  });

  test("a false condition comes before the needs, and skips the dependents", async () => {
    const world = new World({ first: { run: "true" }, a: { ...copy, needs: ["first"], if: false }, b: reader });
    expect(await world.make("b")).toMatchObject({ calls: [], states: { a: "skipped", b: "skipped" } });
  });

  test("a missing input fails at the key", async () => {
    const { calls, outcomes } = await new World({ a: copy }).make("a");
    expect(calls).toEqual([]);
    expect(outcomes.a!.reason).toContain("no file matches the input in");
  });

  test("a dry run only observes", async () => {
    const dry = await chain().make("b", { dryRun: true });
    expect(dry).toMatchObject({ calls: ["observe a"], states: { a: "pending", b: "pending" } });
  });
});

describe("deciding", () => {
  test("what is up to date is only observed, though an input was written again", async () => {
    const world = chain();
    await world.make("b");
    world.write("in", "one");
    const again = await world.make("b");
    expect(again).toMatchObject({ calls: ["observe a", "observe b"], states: { a: "cached", b: "cached" } });
  });

  test("a changed input runs its reader and that one's dependents, and changing it back restores both", async () => {
    const world = chain();
    await world.make("b");
    world.write("in", "two");
    expect((await world.make("b")).ran).toEqual(["a", "b"]);
    expect(world.read("b.out")).toBe("two");
    world.write("in", "one");
    expect(await world.make("b")).toMatchObject({ ran: [], states: { a: "restored", b: "restored" } });
    expect(world.read("b.out")).toBe("one");
  });

  test("a lost output is restored under a claim, and made again if it was not kept", async () => {
    const world = chain();
    await world.make("b");
    world.remove("a.out");
    expect((await world.make("b")).stepsOf("a")).toEqual([...claiming, "restore", "release"]);
    world.remove("a.out");
    world.stored.clear();
    expect((await world.make("b")).states).toEqual({ a: "built", b: "cached" });
  });

  test("a run that gives the same result does not run the dependents", async () => {
    const world = chain({ run: "wc in > a.out" });
    await world.make("b");
    world.write("in", "two");
    expect((await world.make("b")).ran).toEqual(["a"]);
    world.write("in", "three");
    expect((await world.make("b")).ran).toEqual(["a", "b"]);
  });

  test("--rerun and always each run a target once, and leave its dependents alone", async () => {
    const [plain, always] = [chain(), chain({ always: true })];
    for (const world of [plain, always]) await world.make("b");
    expect((await plain.make("b", { rerun: ["a"] })).ran).toEqual(["a"]);
    expect((await always.make("b")).ran).toEqual(["a"]);
  });

  test.each([
    ["runs a script again", {}, { state: "built" }, ["a"]],
    ["stops a job for the user to decide", { job: true }, { state: "failed", needsUser: true }, []],
    ["means nothing to an outward target", { outward: "push" }, { state: "cached" }, []],
  ])("a changed tool %s", async (_, keys, outcome, ran) => {
    const world = chain({ run: "cc in > a.out", ...keys });
    const gates = new Set(["push", "submit"]);
    world.disk.write("/bin/cc", "old", 0o755);
    expect((await world.make("a", { gates })).ran).toEqual(["a"]);
    world.disk.write("/bin/cc", "new", 0o755);
    expect(await world.make("a", { gates })).toMatchObject({ ran, outcomes: { a: outcome } });
  });
});

describe("gates", () => {
  const gates = new Set(["push"]);

  test("without its flag, a target claims and begins nothing, and blocks its dependents", async () => {
    const world = chain({ outward: "push" });
    const held = await world.make("b", { gates: new Set(["post", "submit"]) });
    expect(held).toMatchObject({ calls: ["observe a"], states: { a: "withheld", b: "blocked" } });
    expect(held.outcomes.a).toMatchObject({ gate: "push", action: copy.run });
    expect((await world.make("b", { gates })).ran).toEqual(["a", "b"]);
    expect((await world.make("b")).states).toEqual({ a: "cached", b: "cached" });
  });

  test("--rerun does not stand for the flag", async () => {
    const world = chain({ outward: "push" });
    await world.make("a", { gates });
    expect(await world.make("a", { rerun: ["a"] })).toMatchObject({ calls: ["observe a"], states: { a: "withheld" } });
  });

  test("an outward target acts again when it goes back to an earlier key", async () => {
    const world = chain({ outward: "push" });
    for (const text of ["one", "two", "one"]) {
      world.write("in", text);
      expect((await world.make("a")).states).toEqual({ a: "withheld" });
      expect((await world.make("a", { gates })).ran).toEqual(["a"]);
    }
  });

  test("what an outward target last acted on is known at its place, even to a computer with no journal", async () => {
    const world = chain({ outward: "push" });
    await world.make("a", { gates });
    world.write("in", "two");
    await world.make("a", { gates });
    world.write("in", "one");
    rmSync(world.state, { recursive: true });
    expect((await world.make("a", { gates })).ran).toEqual(["a"]);
  });

  test("--rerun is still owed after it was withheld, and no longer once the target has begun", async () => {
    const world = chain({ outward: "push" });
    expect((await world.make("a", { rerun: ["a"] })).outcomes.a!.rerunOwed).toBe(true);
    expect((await world.make("a", { rerun: ["a"], gates })).outcomes.a!.rerunOwed).toBe(false);
  });

  test("work that has begun is joined without the flag, but is not tried again without it", async () => {
    const world = chain({ outward: "push", run: "false", retries: 1 });
    world.underWay.add("a");
    const { stepsOf, states } = await world.make("a");
    expect(stepsOf("a")).toEqual([...claiming, "begin", "attach", "fail", "release", "observe"]);
    expect(states).toEqual({ a: "withheld" });
  });

  test("work that is gone by the time of the claim is not begun anew without the flag", async () => {
    const world = chain({ outward: "push" });
    world.underWay.add("a");
    world.hooks["claim a"] = () => world.underWay.clear();
    const { stepsOf, states } = await world.make("a");
    expect(stepsOf("a")).toEqual([...claiming, "release", "observe"]);
    expect(states).toEqual({ a: "withheld" });
  });
});

describe("a change during the claim", () => {
  test("a changed input starts the target over, with the new key", async () => {
    const world = chain();
    world.hooks["claim a"] = (count) => count === 1 && world.write("in", "two");
    expect((await world.make("a")).stepsOf("a")).toEqual([...claiming, "release", ...building]);
    expect(world.read("a.out")).toBe("two");
    expect((await world.make("a")).states).toEqual({ a: "cached" });
  });

  test("a result that another command has made meanwhile is not made again", async () => {
    const world = chain();
    const { record } = (await world.make("a")).outcomes.a!;
    world.records.clear();
    world.hooks["claim a"] = () => world.records.set(record!.key, record!);
    const { stepsOf, states } = await world.make("a");
    expect(stepsOf("a")).toEqual([...claiming, "release", "observe"]);
    expect(states).toEqual({ a: "cached" });
  });

  test("an input that never stops changing fails the target, which never begins", async () => {
    const world = chain();
    world.hooks["claim a"] = (count) => world.write("in", `${count}`);
    const { stepsOf, outcomes } = await world.make("a");
    expect(stepsOf("a")).not.toContain("begin");
    expect(outcomes.a).toMatchObject({ state: "failed", reason: expect.stringContaining("keep changing") });
  });

  test("a need's output that was replaced is never read", async () => {
    const world = chain();
    world.hooks["claim b"] = () => world.write("a.out", "other");
    const { ran, outcomes } = await world.make("b");
    expect(ran).toEqual(["a"]);
    expect(outcomes.b!.reason).toContain("a.out changed after it was built");
  });

  test("a need's output that was replaced is never read by a target that lists it as an input", async () => {
    const world = chain();
    world.targets.b = { ...reader, inputs: ["a.out"] };
    world.hooks["claim b"] = (count) => count === 1 && world.write("a.out", "other");
    const { ran, outcomes } = await world.make("b");
    expect(ran).toEqual(["a"]);
    expect(outcomes.b!.reason).toContain("a.out changed after it was built");
  });
});

describe("verifying", () => {
  test.each<[string, string, (world: World) => void]>([
    ["an input changes", "b.in", (world) => world.write("b.in", "two")],
    ["an input changes and changes back", "b.in", (world) => world.write("b.in", "one")],
    ["an input is removed", "b.in", (world) => world.remove("b.in")],
    ["a file joins a directory of inputs", "src/new", (world) => world.write("src/new", "")],
    ["a need's output changes", "a.out", (world) => world.write("a.out", "two")],
    ["a need's output changes and changes back", "the result of a", (world) => world.write("a.out", "one")],
  ])("no result is kept if %s during the run", async (_, name, change) => {
    const files = { in: "one", "b.in": "one", "src/old": "" };
    const world = new World({ a: copy, b: { ...reader, inputs: ["b.in", "src"] } }, files);
    world.hooks["run b"] = () => change(world);
    const { stepsOf, outcomes } = await world.make("b");
    expect(stepsOf("b")).toEqual(failing);
    expect(outcomes.b!.reason).toContain(`${name} changed while it ran`);
  });

  test("no result is kept if an output was not written", async () => {
    const { stepsOf, outcomes } = await chain({ run: "true" }).make("a");
    expect(stepsOf("a")).toEqual(failing);
    expect(outcomes.a!.reason).toContain("did not write the output a.out");
  });
});

describe("failing", () => {
  test("a failure blocks all that needs it and names the cause, while the rest goes on", async () => {
    const world = chain({ run: "false" });
    world.targets.c = { needs: ["b"], run: "true" };
    world.targets.other = { run: "sleep 1" };
    world.targets.report = { wants: ["b"], run: "true" };
    const { states, stepsOf, outcomes } = await world.make("c other report");
    expect(states).toEqual({ a: "failed", b: "blocked", c: "blocked", other: "built", report: "built" });
    expect([...stepsOf("b"), ...stepsOf("c")]).toEqual([]);
    expect(outcomes.c!.cause!.target).toBe("a");
    expect((await world.make("c other report")).ran).toEqual(["a"]);
  });

  test("each retry gives up the claim and starts from the top, until none is left", async () => {
    const { stepsOf, states } = await chain({ run: "false", retries: 2 }).make("b");
    expect(stepsOf("a")).toEqual([...failing, ...failing, ...failing]);
    expect(states).toEqual({ a: "failed", b: "blocked" });
  });

  test("a retry that succeeds is the last, and lets the dependents go on", async () => {
    const world = chain({ run: "cat late > a.out", retries: 5 });
    world.hooks["fail a"] = () => world.write("late", "here");
    expect((await world.make("b")).ran).toEqual(["a", "a", "b"]);
    expect(world.read("b.out")).toBe("here");
  });

  test("starting over during the claim uses up no retry", async () => {
    const world = chain({ run: "false", retries: 1 });
    world.hooks["claim a"] = (count) => count < 3 && world.write("in", `${count}`);
    expect((await world.make("a")).ran).toEqual(["a", "a"]);
  });

  test("retries do not count toward the limit on starting over", async () => {
    const { ran, outcomes } = await chain({ run: "false", retries: 120 }).make("a");
    expect(ran).toHaveLength(121);
    expect(outcomes.a!.reason).toBe("it exited with status 1");
  });

  test("a failed --rerun is retried, and not taken for the earlier result", async () => {
    const world = new World({ a: { run: "cat flag > $VALUE", retries: 1 } }, { flag: "" });
    await world.make("a");
    world.remove("flag");
    expect(await world.make("a", { rerun: ["a"] })).toMatchObject({ ran: ["a", "a"], states: { a: "failed" } });
  });
});
