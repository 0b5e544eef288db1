// The whole suite, for the entry files here and in test/long and test/services.
import { absent } from "./absent.ts";
import { accepting } from "./accepting.ts";
import { files } from "./files.ts";
import { keys } from "./keys.ts";
import { leftovers } from "./leftovers.ts";
import type { Mode } from "./modes.ts";
import { ownership } from "./ownership.ts";
import { projects } from "./projects.ts";
import { properties } from "./properties.ts";
import { running } from "./running.ts";
import { register, type Scenario } from "./scenario.ts";
import { sending } from "./sending.ts";

const topics = { files, ownership, leftovers, projects, keys, accepting, running, sending, absent, properties };

export function conformance(mode: Mode, chosen: (scenario: Scenario) => unknown = () => true) {
  for (const [topic, scenarios] of Object.entries(topics)) register(mode, topic, scenarios.filter(chosen));
}
