// Connects to a host, and finds its root.

import { posix } from "node:path";
import * as Effect from "effect/Effect";
import {
  attempting,
  type Host,
  type HostError,
  type HostSpec,
  Mistake,
  messageOf,
  Waiting,
} from "../../graph/index.ts";
import { enclosingSandbox } from "../offline.ts";
import { schedulerOn } from "../schedulers/choose.ts";
import type { Settings } from "../settings.ts";
import { expandPath } from "../settings-file.ts";
import type { SchedulerName } from "./choices.ts";
import { localTransport } from "./local.ts";
import type { Route } from "./route.ts";
import type { Transport } from "./transport.ts";

/** In the sandbox, refuses a host that is not one of its own: any with ssh, a batch system, or a home outside it. */
export function refuseRealHost(
  name: string,
  route: Route,
  scheduler = "local",
): Effect.Effect<void, Waiting | Mistake> {
  const sandbox = enclosingSandbox();
  if (!sandbox) return Effect.void;
  const refusal = (what: string, setting: string) =>
    `The sandbox is offline, so ${name} cannot ${what}. Set ${setting} under [host ${name}] in the settings, or run this outside the sandbox.`;
  if (route.by !== "local")
    return new Waiting({ reason: refusal("be reached over ssh", "transport = local"), unreachable: true });
  if (scheduler !== "local") return new Mistake({ message: refusal(`use ${scheduler}`, "scheduler = local") });
  if (route.home && !posix.resolve(route.home).startsWith(`${sandbox}/`))
    return new Mistake({ message: refusal(`have the home ${route.home}`, `a home within ${sandbox}`) });
  return Effect.void;
}

export function transportFor(name: string, route: Route): Effect.Effect<Transport, HostError | Mistake> {
  if (route.by !== "local") {
    const ssh = Effect.promise(() => import("./ssh/transport.ts"));
    return Effect.flatMap(ssh, ({ sshTransport }) => sshTransport(name, route.by, route.destination));
  }
  return Effect.succeed(localTransport(name, route.home ? { ...process.env, HOME: route.home } : process.env));
}

/** A root in the pipeline is relative to the pipeline on this computer, and to the home directory on another. */
export function rootOf(
  transport: Transport,
  route: Route,
  spec: HostSpec,
  base: string,
  settings: Settings["Type"],
): Effect.Effect<string, HostError | Mistake> {
  const { root } = spec;
  if (root === undefined && spec.machines) return Effect.map(settings.on(transport), ({ workBase }) => workBase);
  const path = route.by === "local" && !/^[~$]/.test(root ?? "") ? posix.resolve(base, root ?? ".") : (root ?? "~");
  if (route.by === "local" && !/^~|\$/.test(root ?? "")) return Effect.succeed(path);
  return Effect.mapError(
    attempting(() => expandPath(path, transport.env)),
    (error) =>
      new Mistake({
        message: error._tag === "Failed" ? error.reason : messageOf(error),
        at: ["hosts", transport.name, "root"],
      }),
  );
}

export const hostOf = (transport: Transport, root: string, scheduler: HostSpec["scheduler"] = "local"): Host => ({
  ...transport,
  root,
  scheduler: schedulerOn(transport, root, scheduler as SchedulerName),
});
