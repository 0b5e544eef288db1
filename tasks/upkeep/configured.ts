import * as Effect from "effect/Effect";
import type { Mistake } from "../../graph/errors.ts";
import type { HostError } from "../../graph/host.ts";
import type { Surroundings } from "../../graph/task.ts";
import { Settings } from "../../resources/settings.ts";
import { pathOn, refuse } from "../polaris/inspect.ts";

/** The checkout that `polaris.checkout` tries first for a machine. */
export const configured = (
  machine: string,
  { host, hosts }: Pick<Surroundings, "host" | "hosts">,
): Effect.Effect<string, HostError | Mistake, Settings> =>
  Effect.gen(function* () {
    const settings = yield* Settings;
    const { machines, file } = yield* settings.here;
    const entry = [machine, ...(hosts[host.name]?.machines ?? [])].map((name) => machines[name]).find(Boolean);
    if (entry) return yield* pathOn(host, `${file}:${entry.line}`, entry.polaris);
    const dir = host.env.POLARIS_BRANCH || (yield* settings.on(host)).polarisMain;
    return dir ?? (yield* refuse(`No Polaris checkout is known for ${machine}. Set polaris_main in ${file}.`));
  });
