// `may-need`: the targets that a task kind asks for while it runs.

import * as Effect from "effect/Effect";
import { Mistake, type Stop } from "../model/errors.ts";
import type { Outcome } from "../model/outcome.ts";
import type { Instance } from "../plan/instances.ts";
import type { MayNeed, Prospect } from "../services/task.ts";
import type { Dependencies } from "./dependencies.ts";
import type { Build, Node } from "./node.ts";

export const nothingToAskFor: MayNeed = {
  targets: [],
  ask: () => Effect.die("only a target with may-need can ask for others"),
  look: () => Effect.succeed(new Map()),
  tolerate: () => {},
};

function prospectOf({ state, record, adoptable, attached, verdict }: Partial<Outcome> = {}): Prospect {
  if (state === "failed" && verdict !== undefined) return "failed";
  return record || adoptable || attached ? "exists" : "missing";
}

export const mayNeedOf = (build: Build, node: Node, links: Dependencies): Effect.Effect<MayNeed, Stop> =>
  Effect.map(links.mayNeed(), (instances) => {
    const byLabel = new Map(instances.map((instance) => [instance.label, instance]));
    const listed = (labels: readonly string[]): Effect.Effect<Instance[], Mistake> =>
      Effect.forEach(labels, (label) => {
        const instance = byLabel.get(label);
        const { name } = node.instance;
        const message = `its task kind asks for ${label}. Add that to may-need.`;
        return instance ? Effect.succeed(instance) : new Mistake({ message, at: ["targets", name, "may-need"] });
      });
    const look = (labels: readonly string[]) =>
      Effect.map(
        build.foresee(labels),
        (outcomes) => new Map(labels.map((label) => [label, prospectOf(outcomes.get(label))])),
      );
    return {
      targets: [...byLabel.keys()],
      ask: (labels) =>
        Effect.flatMap(listed(labels), (chosen) => {
          const more = labels.length > 1 ? ` and ${labels.length - 1} more` : "";
          build.command.emit({ type: "status", target: node.instance.label, text: `waiting for ${labels[0]}${more}` });
          return links.ask(chosen);
        }),
      look: (labels) => Effect.zipRight(listed(labels), look(labels)),
      tolerate: (label) => {
        node.tolerated = [...new Set(node.tolerated).add(label)];
      },
    };
  });
