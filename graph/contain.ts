import * as Effect from "effect/Effect";
import type { Container, ContainerSpec } from "./container.ts";
import { attempting, Failed, Mistake, type Stop } from "./errors.ts";
import { type HostError, openHost } from "./host.ts";
import { survey } from "./hosted/files.ts";
import { asText, canonical, isObject, type Json, sha256, textsIn } from "./json.ts";
import type { Ingredients } from "./key.ts";
import type { Contents } from "./record.ts";
import type { Run } from "./run.ts";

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
  run: Run,
  name: string,
  on: string | undefined,
  value: Json,
): Effect.Effect<{ container: Container | undefined; ingredients: Ingredients }, Stop> =>
  Effect.gen(function* () {
    const { pipeline, hosts, workspace } = run;
    const spec = yield* attempting(() => specOf(name, value));
    const host = yield* openHost(hosts, pipeline, on);
    const filesIn = (dir: string): Effect.Effect<{ contents: Contents }, HostError> =>
      on === undefined ? Effect.sync(() => workspace.outputs([dir])) : survey(host, dir, ["."]);
    const hashTree = (dir: string) =>
      Effect.map(filesIn(dir), ({ contents }) =>
        sha256(
          canonical(
            Object.fromEntries(
              Object.entries(contents).map(([path, content]) => [path.replace(`${dir}/`, ""), content]),
            ),
          ),
        ),
      );
    const container = yield* run.containers.open(host, run.dryRun ? { ...spec, pull: "never" } : spec, hashTree);
    if (!container && !run.dryRun)
      return yield* new Failed({ reason: `the image ${spec.image} is not on ${host.name}. Pull it` });
    const ingredients = {
      container: container?.digest.replace(/^.*@/, "") ?? "an image that has yet to be pulled",
      mounts: spec.mounts.join("\n"),
    };
    return { container: container ?? undefined, ingredients };
  });
