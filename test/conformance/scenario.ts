// A scenario is written once, and becomes a test in each mode that it applies to.
import { describe, test } from "vitest";
import type { Mode, ModeName } from "./modes.ts";
import { Project, World } from "./project.ts";

export interface Scenario {
  readonly title: string;
  /** All five unless given. */
  readonly modes?: readonly ModeName[];
  /** Whether `npm test` runs it, in the modes plain and `on`. The rest is left to `npm run test:long`. */
  readonly quick?: boolean;
  readonly play: (project: Project) => Promise<void>;
}

export function register(mode: Mode, topic: string, scenarios: readonly Scenario[]) {
  const applicable = scenarios.filter(({ modes }) => modes?.includes(mode.name) ?? true);
  if (applicable.length === 0) return;
  describe.concurrent(`${mode.name}: ${topic}`, () => {
    for (const { title, play } of applicable) {
      test(title, async ({ onTestFinished }) => {
        const world = new World();
        onTestFinished(() => world.close());
        await play(new Project(world, mode));
      });
    }
  });
}

/** The parameter `--v`, which most scenarios use to change a key, and the `env` that passes it to a script as `$V`. */
export const withV = { params: { v: { default: "a" } } };
export const V = { V: "${{ params.v }}" };
