import { describe, expect, onTestFinished, test } from "vitest";
import { lastStates } from "../../graph/history/last-states.ts";
import { Locks } from "../../graph/runners/local/locks.ts";
import { type Targets, World } from "./world.ts";

const several = (count: number, keys: Targets[string] = {}) => ({
  for: { n: Array.from({ length: count }, (_, index) => index) },
  run: "sleep 1",
  ...keys,
});

/** Holds a lock as another command would. */
function holdLock(world: World, name: string) {
  const locks = new Locks(world.state);
  onTestFinished(() => locks.close());
  expect(locks.tryTake([`lock-${name}`])).toBeNull();
  return () => locks.release([`lock-${name}`]);
}

describe("running side by side", () => {
  test.each([
    ["-j 1", 1, {}, [0, 1, 2, 3]],
    ["-j 3", 3, {}, [0, 0, 0, 1]],
    ["-j 5 with 2 cores each", 5, { cores: 2 }, [0, 0, 1, 1]],
    ["-j 2 with more cores each than that", 2, { cores: 8 }, [0, 1, 2, 3]],
    ["-j 4 with one lock", 4, { lock: "db" }, [0, 1, 2, 3]],
  ])("%s", async (_, jobs, keys, starts) => {
    const { timesOf } = await new World({ a: several(4, keys) }).make("a", { jobs });
    expect(timesOf("run")).toEqual(starts);
  });

  test("a shared need runs once, and a target starts as soon as its own needs have ended", async () => {
    const { timesOf, seconds } = await new World({
      base: { run: "sleep 1" },
      slow: { needs: ["base"], run: "sleep 4" },
      quick: { needs: ["base"], run: "sleep 1" },
      next: { needs: ["quick"], run: "sleep 1" },
      last: { needs: ["slow", "next"], run: "sleep 1" },
    }).make("last");
    expect(["base", "slow", "quick", "next", "last"].flatMap((name) => timesOf(`run ${name}`))).toEqual([
      0, 1, 1, 2, 5,
    ]);
    expect(seconds).toBe(6);
  });

  // Known to fail: `resolve` looks for the writers of inputs only after the needs have ended.
  test("the writer of an input is asked for once the needs have results, since one may be skipped", async () => {
    const { timesOf } = await new World({
      need: { run: "sleep 1" },
      writer: { outputs: ["file"], run: "echo > file" },
      last: { needs: ["need"], inputs: ["file"], run: "true" },
    }).make("last");
    expect(timesOf("run writer")).toEqual([1]);
  });

  test("waiting for a lock takes no slot", async () => {
    const world = new World({ a: several(2, { lock: "db" }), b: { run: "true" } });
    expect((await world.make("a b", { jobs: 2 })).timesOf("run b")).toEqual([0]);
  });

  test("a failure gives its slot and its lock back", async () => {
    const world = new World({ a: several(3, { lock: "db", run: "sleep 1; false" }) });
    expect((await world.make("a", { jobs: 1 })).timesOf("run")).toEqual([0, 1, 2]);
  });

  test("a target waits until another command gives up its lock", async () => {
    const world = new World({ a: { lock: "db", run: "true" }, timer: { run: "sleep 0.22" } });
    world.hooks["commit timer"] = holdLock(world, "db");
    const [start] = (await world.make("a timer", { jobs: 1 })).timesOf("run a");
    expect(start).toBeGreaterThanOrEqual(0.22);
    expect(start).toBeLessThan(0.5);
  });
});

describe("time", () => {
  test("a timeout ends each try, and nothing is recorded", async () => {
    const world = new World({ a: { run: "sleep 60", timeout: "2s", retries: 1 } });
    const { timesOf, outcomes } = await world.make("a");
    expect(timesOf("fail a")).toEqual([2, 4]);
    expect(outcomes.a).toMatchObject({ state: "failed", reason: expect.stringContaining("timeout"), seconds: 4 });
    expect(world.records.size).toBe(0);
  });

  test("the wait for a slot counts neither toward a timeout nor as work", async () => {
    const { outcomes, seconds } = await new World({ a: several(3, { timeout: "2s" }) }).make("a", { jobs: 1 });
    expect(Object.values(outcomes)).toMatchObject(Array(3).fill({ state: "built", seconds: 1 }));
    expect(seconds).toBe(3);
  });

  test("the next command expects a target to take as long as it last did", async () => {
    const world = new World({ a: { run: "sleep 3", always: true } });
    await world.make("a");
    expect((await world.make("a")).events.find(({ type }) => type === "started")).toMatchObject({ expected: 3 });
  });

  test("what was last seen on a host is dated by the clock", async () => {
    const world = new World({ a: { on: "far", run: "sleep 2" } });
    await world.make("a");
    expect(lastStates(world.state, "").a).toMatchObject({ state: "built", at: 2000 });
  });

  test("--wait lets a running script end and starts no other, and the next command goes on from there", async () => {
    const world = new World({ a: several(3), b: { needs: ["a"], run: "true" } });
    const first = await world.make("b", { jobs: 1, deadline: 1500 });
    expect(first.states).toEqual({ "a:0": "built", "a:1": "built", "a:2": "waiting", b: "waiting" });
    expect(first.seconds).toBe(2);
    expect((await world.make("b")).ran).toEqual(["a:2", "b"]);
  });

  test("--wait ends the wait for another command's lock", async () => {
    const world = new World({ a: { lock: "db", run: "true" } });
    holdLock(world, "db");
    const waited = await world.make("a", { deadline: 320 });
    expect(waited).toMatchObject({ calls: ["observe a"], states: { a: "waiting" }, seconds: 0.32 });
  });
});

describe("cycles that only a value shows", () => {
  /** `a` reads the file that `name` names, and `b` reads what `a` writes. */
  const pair = (file: string, suffix = "") => ({
    [`name${suffix}`]: { run: `echo ${file} > $VALUE` },
    [`a${suffix}`]: { inputs: [`\${{ name${suffix} }}`], outputs: [`a${suffix}.out`], run: `echo > a${suffix}.out` },
    [`b${suffix}`]: { inputs: [`a${suffix}.out`], outputs: [`b${suffix}.out`], run: `echo > b${suffix}.out` },
  });

  test("a cycle fails as a mistake that names its targets, and the rest is built", async () => {
    const world = new World({ ...pair("b.out"), other: { run: "sleep 2" } });
    const { ran, outcomes, states } = await world.make("b other");
    expect(ran).toEqual(["name", "other"]);
    expect([states.a, states.b].sort()).toEqual(["blocked", "failed"]);
    expect(Object.values(outcomes).find(({ mistake }) => mistake)!.reason).toMatch(
      /\ba\b.*\bb\b.*\ba\b|\bb\b.*\ba\b.*\bb\b/,
    );
  });

  test("every one of several cycles is found", async () => {
    const { ran, outcomes } = await new World({ ...pair("b1.out", "1"), ...pair("b2.out", "2") }).make("b1 b2");
    expect(ran).toEqual(["name1", "name2"]);
    expect(Object.values(outcomes).filter(({ mistake }) => mistake)).toHaveLength(2);
  });

  test("a long wait is no cycle", async () => {
    const world = new World({ ...pair("slow.out"), slow: { outputs: ["slow.out"], run: "sleep 3; echo > slow.out" } });
    expect((await world.make("b")).timesOf("commit b")).toEqual([3]);
  });
});
