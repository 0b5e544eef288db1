// The `Hosts` service, which opens each host once.

import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import {
  attempting,
  type Host,
  type HostError,
  type HostSpec,
  Hosts,
  Mistake,
  memo,
  Slots,
} from "../../graph/index.ts";
import { batchSystems } from "../schedulers/environment.ts";
import { Settings } from "../settings.ts";
import { type Route, routeTo, withSettings } from "./route.ts";
import type { Transport } from "./transport.ts";

/** A pipeline of plain scripts never needs a host, and should not pay for loading them. */
const connector = Effect.promise(() => import("./connect.ts"));

export const hostsLayer: Layer.Layer<Hosts, never, Settings> = Layer.scoped(
  Hosts,
  Effect.gen(function* () {
    const settings = yield* Settings;
    const transports = new Map<string, Transport>();
    const hosts = new Map<string, Host>();
    const turns = new Map<string, Slots>();
    yield* Effect.addFinalizer(() => Effect.sync(() => transports.forEach((transport) => void transport.close())));

    const settled = (name: string, spec: HostSpec) =>
      Effect.map(settings.hosts, (own) => withSettings(spec, own[name]));
    // Only the hosts that are among Polaris's machines depend on the rest of the settings file being right.
    const settingsFor = (spec: HostSpec) =>
      Effect.all([settings.hosts, spec.machines ? settings.optional : Effect.succeed(null)]);
    const route = (name: string, spec: HostSpec) =>
      Effect.flatMap(settingsFor(spec), ([own, file]) => attempting(() => routeTo(spec, own[name], file))).pipe(
        Effect.catchTag("Failed", Effect.die),
      );

    const connect = (
      id: string,
      name: string,
      way: Route,
      written: HostSpec,
      base: string,
    ): Effect.Effect<Host, HostError | Mistake> =>
      memo(turns, id, () => new Slots(1)).with(
        Effect.gen(function* () {
          const known = hosts.get(id);
          if (known) return known;
          const { refuseRealHost, transportFor, rootOf, hostOf } = yield* connector;
          const spec = id === "" ? written : yield* settled(name, written);
          const { scheduler } = spec;
          yield* refuseRealHost(name, way, scheduler);
          const transport = transports.get(id) ?? (yield* transportFor(name, way));
          transports.set(id, transport);
          const root = yield* rootOf(transport, way, spec, base, settings);
          return memo(hosts, id, () => hostOf(transport, root, scheduler));
        }),
      );

    return {
      batchSystems,
      settled,
      here: (root) => Effect.orDie(connect("", "this computer", { by: "local" }, {}, root)),
      open: (name, spec, base) =>
        Effect.suspend(() => {
          const known = hosts.get(name);
          if (known) return Effect.succeed(known);
          return Effect.flatMap(route(name, spec), (way) => {
            if (way) return connect(name, name, way, spec, base);
            const cure = spec.machines
              ? `Add "${spec.machines[0]} = SSH_HOST:POLARIS_CHECKOUT" under [machines] in ${settings.path}`
              : "Add ssh: to its entry under hosts";
            return Effect.fail(
              new Mistake({
                message: `${name} is not this computer, and no ssh address is set for it. ${cure}, or run this there.`,
              }),
            );
          });
        }),
      locate: (name, spec) =>
        Effect.map(route(name, spec), (way) => (way ? (way.by === "local" ? "here" : "remote") : "unknown")),
    };
  }),
);
