// The hidden `deputy` command: finishes one host's targets after `make --detach` has returned.
import { readFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { keepRecord, Mistake, make, parseStored } from "../../graph/index.ts";
import { givenSettingsLayer } from "../../resources/settings.ts";
import { taskKinds } from "../../tasks/kinds.ts";
import { services } from "../boot/layers.ts";
import { lineDisplay } from "../display/lines.ts";
import { type Brief, callerPrefix } from "./brief.ts";

/** What `make --detach` starts on a host: it builds that host's targets, and ends when only jobs remain. */
export async function deputy(briefFile: string, gates: readonly string[]): Promise<void> {
  const brief = parseStored<Brief>(readFileSync(briefFile, "utf8"), 1);
  if (!brief)
    throw new Mistake({ message: `${briefFile} was not written by make --detach. This command is for its use only.` });
  const root = brief.pipeline.hosts?.[brief.host]?.root as string;
  for (const record of Object.values(brief.kept ?? {})) keepRecord(brief.pipeline, root, record);
  const display = lineDisplay(process.stdout, true);
  const building = make(brief.pipeline, taskKinds, {
    ...brief,
    globs: new Map(Object.entries(brief.globs)),
    env: Object.fromEntries(brief.variables.map((name) => [name, process.env[callerPrefix + name]])),
    gates: new Set(gates),
    dryRun: false,
    stores: [],
    detach: { takesOver: () => Effect.succeed(false) },
    deputy: brief,
    emit: (event) => (event.type === "ended" && event.outcome.host !== brief.host ? undefined : display.show(event)),
  });
  await Effect.runPromise(
    Effect.provide(building, services(givenSettingsLayer(brief.settings), brief.pipeline)),
  ).finally(display.close);
}
