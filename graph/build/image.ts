// Finds a target's container image.

import * as Effect from "effect/Effect";
import { attempting, Failed, Mistake, type Stop } from "../model/errors.ts";
import { snapshot } from "../model/files.ts";
import { asText, isObject, type Json, textsIn } from "../model/json.ts";
import type { Ingredients } from "../model/key.ts";
import { quoteName } from "../model/patterns.ts";
import type { Container, ContainerSpec } from "../services/container.ts";
import { Files } from "../services/files.ts";
import { openHost } from "../services/host.ts";
import type { Command } from "./command.ts";
import { type Environment, environmentId, execAfterSetup } from "./environment.ts";
import { treeDigest } from "./released-key.ts";

function specOf(name: string, value: Json): ContainerSpec {
  const refuse = (message: string) => new Mistake({ message, at: ["targets", name, "container"] });
  const { image, mounts, engine, user, pull } = isObject(value) ? value : ({ image: value } as Record<string, Json>);
  const spec = {
    image: asText(image),
    mounts: textsIn(mounts),
    engine: asText(engine) || undefined,
    user: asText(user) || undefined,
  };
  if (!/^[\w./~]/.test(spec.image)) throw refuse(`"${spec.image}" is not an image. Name one, as in debian:12.`);
  const wrong = spec.mounts.find((mount) => !/^[^:]+:\/[^:]*(:r[ow])?$/.test(mount));
  if (wrong) throw refuse(`cannot mount "${wrong}". Write SOURCE:/DESTINATION, with :ro after it for read-only.`);
  return { ...spec, pull: pull === "always" || pull === "never" ? pull : "missing" };
}

/** Finds a target's image, and says what of it enters the key. A dry run pulls nothing. */
export const containerOf = (
  { pipeline, hosts, hashes, containers, dryRun }: Command,
  name: string,
  on: string | undefined,
  value: Json,
  setup: Omit<Environment, "cwd"> | undefined,
): Effect.Effect<{ container: Container | undefined; ingredients: Ingredients }, Stop> =>
  Effect.gen(function* () {
    const spec = yield* attempting(() => specOf(name, value));
    const host = yield* openHost(hosts, pipeline, on);
    const files = new Files(host.disk, hashes, () => false);
    const hashTree = (dir: string) =>
      Effect.map(files.look(snapshot("/", [quoteName(dir)], "outputs")), ({ contents }) => treeDigest(contents, dir));
    const environment = setup && { ...setup, cwd: host.root };
    const container = yield* containers.open(
      environment ? { ...host, exec: (script) => execAfterSetup(host, environment, script) } : host,
      dryRun ? { ...spec, pull: "never" } : spec,
      hashTree,
      environment && environmentId(environment),
    );
    if (!container && !dryRun)
      return yield* new Failed({ reason: `the image ${spec.image} is not on ${host.name}. Pull it` });
    const ingredients = {
      container: container?.digest.replace(/^.*@/, "") ?? "an image that has yet to be pulled",
      mounts: spec.mounts.join("\n"),
    };
    return { container: container ?? undefined, ingredients };
  });
