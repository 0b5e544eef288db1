// Results whose files are absent, and `--fail-fast`.
import { describe, expect, test } from "vitest";
import { World } from "./world.ts";

/** `mesh` reads `noise` without saying so, which lets a test make it come out differently. */
const study = () =>
  new World(
    {
      all: { needs: ["a", "b", "summary"] },
      mesh: { outputs: ["mesh"], temporary: true, run: "cat noise > mesh" },
      a: { inputs: ["mesh", "a.in"], outputs: ["a"], run: "cat mesh a.in > a" },
      meshes: { needs: ["mesh"] },
      b: { needs: ["meshes"], inputs: ["b.in"], outputs: ["b"], run: "sleep 2; cat mesh b.in > b" },
      summary: { needs: ["b"], inputs: ["a"], outputs: ["summary"], run: "cat a b > summary" },
    },
    { noise: "M", "a.in": "1", "b.in": "2" },
  );

async function built() {
  const world = study();
  await world.make("all");
  return world;
}

describe("a temporary output", () => {
  test("goes as soon as its last dependent is built, and its hash stands", async () => {
    const world = study();
    world.targets.summary = { ...world.targets.summary, run: "sleep 5; cat a b > summary" };
    const first = await world.make("all");
    expect([first.timesOf("discard mesh"), first.seconds]).toEqual([[2], 7]);
    const again = await world.make("all");
    expect([again.ran, again.outcomes.mesh?.absent, world.read("mesh")]).toEqual([[], ["mesh"], undefined]);
  });

  test("waits for dependents that the command does not reach", async () => {
    const world = study();
    await world.make("a");
    expect(world.read("mesh")).toBe("M");
    expect((await world.make("b")).ran).toEqual(["b"]);
    expect(world.read("mesh")).toBeUndefined();
  });

  test("stays for a dependent that failed", async () => {
    const world = study();
    world.targets.b = { ...world.targets.b, run: "false" };
    await world.make("all");
    expect(world.read("mesh")).toBe("M");
  });

  test("is made again as a goal, and then stays", async () => {
    const world = await built();
    expect((await world.make("mesh all")).ran).toEqual(["mesh"]);
    expect(world.read("mesh")).toBe("M");
  });

  test.each(["a", "b"])("is made again once for %s, before that claims anything", async (reader) => {
    const world = await built();
    world.write(`${reader}.in`, "3");
    const { ran, calls } = await world.make("all", { jobs: 1 });
    expect(ran).toEqual([reader, "mesh", "summary"]);
    expect(calls.indexOf("commit mesh")).toBeLessThan(calls.indexOf(`claim ${reader}`));
    expect(world.read("mesh")).toBeUndefined();
  });

  test("that comes out differently reopens all that went by the old hash, each once", async () => {
    const world = await built();
    world.write("noise", "N");
    world.write("a.in", "3");
    expect((await world.make("all")).ran).toEqual(["a", "b", "mesh", "summary"]);
    expect(world.read("summary")).toBe("N3N2");
    expect((await world.make("all")).ran).toEqual([]);
  });

  test("demands its own needs in turn", async () => {
    const world = study();
    world.targets.grid = { outputs: ["grid"], temporary: true, run: "cat noise > grid" };
    world.targets.mesh = { inputs: ["grid"], outputs: ["mesh"], temporary: true, run: "cat grid > mesh" };
    await world.make("all");
    world.write("noise", "N");
    world.write("b.in", "3");
    expect((await world.make("all")).ran).toEqual(["a", "b", "grid", "mesh", "summary"]);
    expect([world.read("summary"), world.read("grid"), world.read("mesh")]).toEqual(["N1N3", undefined, undefined]);
  });

  test("that cannot be made again blocks only what must run", async () => {
    const world = await built();
    world.remove("noise");
    world.write("b.in", "3");
    expect((await world.make("all")).states).toMatchObject({ mesh: "failed", a: "cached", b: "blocked" });
  });

  test("is not excused if it was altered", async () => {
    const world = await built();
    world.write("mesh", "edited");
    expect((await world.make("all")).ran).toEqual(["mesh"]);
  });

  test("is pending in a dry run only if a target would need it", async () => {
    const world = await built();
    expect((await world.make("all", { dryRun: true })).states.mesh).toBe("cached");
    world.write("a.in", "3");
    const { outcomes, ran } = await world.make("all", { dryRun: true });
    expect(outcomes.mesh).toMatchObject({ state: "pending", reason: "mesh is missing, and a needs it" });
    expect([outcomes.a?.reason, outcomes.b?.state, ran]).toEqual([expect.stringContaining("a.in"), "cached", []]);
  });

  test("that another command deletes meanwhile is made again", async () => {
    const world = study();
    await world.make("mesh");
    world.hooks["claim a"] = (count) => count === 1 && world.remove("mesh");
    expect((await world.make("a")).states).toEqual({ mesh: "built", a: "built" });
  });
});

test("--fail-fast lets running work end, and starts no script and no retry", async () => {
  const world = new World({
    all: { needs: ["bad", "slow", "flaky", "queued", "later"] },
    bad: { run: "sleep 1; false" },
    slow: { run: "sleep 3" },
    flaky: { run: "sleep 2; false", retries: 3 },
    queued: { run: "sleep 1" },
    later: { needs: ["slow"], run: "sleep 1" },
  });
  const { ran, states, outcomes } = await world.make("all", { jobs: 3, failFast: true });
  expect(ran).toEqual(["bad", "flaky", "slow"]);
  expect(states).toMatchObject({ slow: "built", queued: "blocked", later: "blocked" });
  expect(outcomes.queued?.reason).toBe("not started, since bad failed");
});
