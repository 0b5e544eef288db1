import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { expect, test } from "vitest";
import type { MayNeed, Stop } from "../../graph/index.ts";
import { type Targets, World } from "./world.ts";

/** `asker` runs `body`, and may need the instances `part:0` to `part:3`. */
function worldOf(
  body: (mayNeed: MayNeed) => Effect.Effect<unknown, Stop>,
  part: Targets[string] = {},
  more: Targets = {},
) {
  const world = new World(
    {
      part: { for: { n: [0, 1, 2, 3] }, inputs: ["in"], run: "sleep 1; cat in > $VALUE", ...part },
      asker: { "may-need": ["part"], uses: "asks" },
      ...more,
    },
    { in: "a" },
  );
  world.kinds = {
    asks: async () => ({
      name: "asks",
      description: "",
      version: 1,
      args: Schema.Struct({}),
      value: Schema.Unknown,
      run: (_, { mayNeed }) => Effect.map(body(mayNeed), (value) => ({ value })),
    }),
  };
  return world;
}

const valuesOf = (labels: string[]) => (mayNeed: MayNeed) =>
  Effect.map(mayNeed.ask(labels), (ends) => ends.map(({ value, state }) => value ?? state));

test("only what is asked for is built, side by side, and the asker takes no slot", async () => {
  const world = worldOf((mayNeed) => Effect.zipRight(mayNeed.ask(["part:0", "part:3"]), mayNeed.ask(["part:1"])));
  const { ran, timesOf, states } = await world.make("asker", { jobs: 2 });
  expect(ran).toEqual(["part:0", "part:1", "part:3"]);
  expect(timesOf("run")).toEqual([0, 0, 1]);
  expect(states.asker).toBe("built");
});

test("the asker's result follows what it asked for, and so do its dependents", async () => {
  const world = worldOf(valuesOf(["part:2"]), {}, { last: { needs: ["asker"], run: "sleep 1" } });
  await world.make("last");
  expect((await world.make("last")).ran).toEqual([]);
  world.write("in", "changed");
  const { ran, outcomes } = await world.make("last");
  expect(ran).toEqual(["last", "part:2"]);
  expect(outcomes.asker?.record?.value).toEqual(["changed"]);
});

test("a failure is an answer, and a withheld target holds the asker back", async () => {
  const failing = await worldOf(valuesOf(["part:0"]), { run: "false" }).make("asker");
  expect(failing.outcomes.asker?.record?.value).toEqual(["failed"]);
  const gated = await worldOf(valuesOf(["part:0"]), { outward: "post" }).make("asker");
  expect(gated.outcomes.asker).toMatchObject({ state: "blocked", reason: "part:0 is withheld" });
});

test("a look builds nothing, shows nothing, and finds only what is up to date", async () => {
  const world = worldOf((mayNeed) => Effect.map(mayNeed.look(mayNeed.targets), (found) => [...found.values()]));
  await world.make("part:1");
  const { ran, outcomes, states } = await world.make("asker");
  expect(ran).toEqual([]);
  expect(states).toEqual({ asker: "built" });
  expect(outcomes.asker?.record?.value).toEqual(["missing", "exists", "missing", "missing"]);
  world.write("in", "changed");
  expect((await world.make("asker")).outcomes.asker?.record?.value).not.toContain("exists");
});

test("a target that is not listed cannot be asked for", async () => {
  const { outcomes, ran } = await worldOf(valuesOf(["other"]), {}, { other: { run: "sleep 1" } }).make("asker");
  expect(outcomes.asker).toMatchObject({ mistake: true, reason: expect.stringContaining("asks for other") });
  expect(ran).toEqual([]);
});

test("a cycle is refused, whether it is written down or closed by a question", async () => {
  await expect(worldOf(valuesOf([]), { needs: ["asker"] }).make("asker")).rejects.toThrow(/wait for each other/);
  const world = worldOf(
    valuesOf(["part:0"]),
    { inputs: ["${{ name }}"] },
    { name: { run: "echo out > $VALUE" }, writer: { needs: ["asker"], outputs: ["out"], run: "echo x > out" } },
  );
  const { outcomes } = await world.make("asker");
  expect(Object.values(outcomes).find(({ mistake }) => mistake)?.reason).toMatch(/wait for each other/);
});

test.each([{ lock: "db" }, { on: "far" }, { outputs: ["out"] }])("the asker cannot have %o", async (keys) => {
  const world = worldOf(valuesOf([]), {}, { asker: { "may-need": ["part"], uses: "asks", ...keys } });
  await expect(world.make("asker")).rejects.toThrow("a target with may-need cannot have");
});
