// The Containers service: finds each image once, and wraps scripts to run in it.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Containers, type HostError, type Mistake, memo } from "../../graph/index.ts";
import type { Image } from "./images.ts";

export const containersLayer: Layer.Layer<Containers> = Layer.sync(Containers, () => {
  const images = new Map<string, Effect.Effect<Image | null, HostError | Mistake>>();
  return {
    open: (host, spec, hashTree, environment) =>
      Effect.gen(function* () {
        const [{ findImage }, { commandFor }] = yield* Effect.promise(() =>
          Promise.all([import("./images.ts"), import("./commands.ts")]),
        );
        const id = JSON.stringify([host.name, spec.image, spec.engine, spec.pull, environment]);
        const finding = memo(images, id, () => Effect.runSync(Effect.cached(findImage(host, spec, hashTree))));
        const image = yield* Effect.tapError(finding, () => Effect.sync(() => images.delete(id)));
        return (
          image && {
            digest: image.digest,
            tree: image.engine === "bwrap" ? image.reference : undefined,
            mounted: spec.mounts.map((mount) => mount.replace(/:.*/s, "")),
            wrap: (contained) => commandFor(image.engine, image.reference, spec, contained),
          }
        );
      }),
  };
});
