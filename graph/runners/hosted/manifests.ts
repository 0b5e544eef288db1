// The manifests under a root, in `sent/`: which files `send` has put there, and for whom.

import * as Effect from "effect/Effect";
import type { HostError } from "../../model/errors.ts";
import { canonical, sha256 } from "../../model/json.ts";
import { isWithin } from "../../model/patterns.ts";
import { sh } from "../../model/shell.ts";
import { baseOf, type Manifest, parseManifest } from "../../model/shipment.ts";
import { Slots } from "../../services/slots.ts";
import type { AttemptStore } from "./attempt-store.ts";
import { shell } from "./runtime.ts";

export class Manifests {
  #byPath: Map<string, Manifest> | undefined;
  readonly #turn = new Slots(1);

  constructor(private readonly store: AttemptStore) {}

  pathOf({ pipeline, file, target, pattern, removing }: Omit<Manifest, "files" | "earlier" | "isRelayed">): string {
    return `${this.store.state}/sent/${sha256(canonical([pipeline, file, target, pattern, removing])).slice(0, 24)}.json`;
  }

  #read(): Effect.Effect<Map<string, Manifest>, HostError> {
    const listing = sh`cat ${this.store.state}/sent/*.json 2>/dev/null; true`;
    return Effect.map(shell(this.store.host, listing), (text) => {
      const manifests = text.split("\n").flatMap((line) => parseManifest(line) ?? []);
      const bare = (files: Manifest["files"]) => Object.assign(Object.create(null), files);
      return new Map(
        manifests.map((each) => [this.pathOf(each), { ...each, files: bare(each.files), earlier: bare(each.earlier) }]),
      );
    });
  }

  /** Every pipeline's, as this command last read or wrote them. */
  get all(): Effect.Effect<readonly Manifest[], HostError> {
    const loading = Effect.gen(this, function* () {
      this.#byPath ??= yield* this.#read();
      return [...this.#byPath.values()];
    });
    return this.#turn.with(loading);
  }

  get ours(): Effect.Effect<readonly Manifest[], HostError> {
    return Effect.map(this.all, (all) => all.filter((manifest) => this.store.isOurs(manifest)));
  }

  /** Those of ours that may list a file which this pattern names, or one in its way. */
  near(pattern: string): Effect.Effect<readonly Manifest[], HostError> {
    const base = baseOf(pattern);
    const overlaps = (other: string) => base === "." || other === "." || isWithin(base, other) || isWithin(other, base);
    return Effect.map(this.ours, (ours) => ours.filter((manifest) => overlaps(baseOf(manifest.pattern))));
  }

  /** As they are now, with what other commands have written since. */
  get fresh(): Effect.Effect<readonly Manifest[], HostError> {
    return Effect.map(this.#read(), (byPath) => [...byPath.values()]);
  }

  write(manifest: Manifest): Effect.Effect<void, HostError> {
    const path = this.pathOf(manifest);
    return Effect.map(this.store.host.write(path, `${JSON.stringify(manifest)}\n`), () => {
      this.#byPath?.set(path, manifest);
    });
  }

  remove(manifest: Manifest): Effect.Effect<void, HostError> {
    const path = this.pathOf(manifest);
    return Effect.map(shell(this.store.host, sh`rm -f ${path}`), () => {
      this.#byPath?.delete(path);
    });
  }
}
