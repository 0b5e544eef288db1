// The files that `send` has put under a root and that no target sends any more.

import * as Effect from "effect/Effect";
import type { HostError } from "../model/errors.ts";
import { contentsOf } from "../model/files.ts";
import { under } from "../model/patterns.ts";
import type { Pipeline } from "../model/pipeline.ts";
import { entriesAt, hasWritten, isObsolete } from "../model/shipment.ts";
import type { AttemptStore } from "../runners/hosted/attempt-store.ts";
import { Manifests } from "../runners/hosted/manifests.ts";
import type { Files } from "../services/files.ts";
import type { Candidate } from "./item.ts";

/** Only those that are still as they were sent are listed. A manifest is listed once none of its files is left. */
export const sentFiles = (
  store: AttemptStore,
  files: Files,
  pipeline: Pipeline,
): Effect.Effect<Candidate[], HostError> =>
  Effect.gen(function* () {
    const { root } = store.host;
    const manifests = new Manifests(store);
    const ours = yield* manifests.ours;
    const live = ours.filter((manifest) => !isObsolete(pipeline, manifest));
    const candidates = new Map<string, Candidate>();
    const add = (path: string) => candidates.set(path, { path, kind: "sent", why: "no target sends it any more" });
    for (const manifest of ours.filter((each) => !live.includes(each))) {
      const paths = Object.keys({ ...manifest.files, ...manifest.earlier });
      const { contents } = yield* files.look(contentsOf(root, yield* files.look(entriesAt(root, paths))));
      const left = paths.filter((path) => contents[path] !== "dir" && hasWritten(manifest, path, contents[path]));
      for (const path of left) if (!live.some((other) => path in other.files)) add(under(root, path));
      if (left.length === 0) add(manifests.pathOf(manifest));
    }
    return [...candidates.values()];
  });
