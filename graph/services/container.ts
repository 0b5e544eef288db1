// Containers in which scripts run.

import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type { HostError, Mistake } from "../model/errors.ts";
import type { Host } from "./host.ts";

/** A target's `container`, evaluated. */
export interface ContainerSpec {
  readonly image: string;
  /** `SOURCE:DESTINATION[:ro]` */
  readonly mounts: readonly string[];
  readonly engine: string | undefined;
  readonly user: string | undefined;
  readonly pull: "always" | "missing" | "never";
}

export interface Contained {
  readonly script: string;
  readonly cwd: string;
  /** The names of the variables that the script must get. */
  readonly variables: readonly string[];
  /** Directories that appear inside under their own paths. */
  readonly shared: readonly string[];
}

export interface Container {
  /** `NAME@sha256:…` for an image from a registry, else `sha256:…`. */
  readonly digest: string;
  /** The directory that holds the image, if it is one. */
  readonly tree?: string | undefined;
  /** The sources of its mounts, as written. Running a script creates those that are missing. */
  readonly mounted: readonly string[];
  /** Bash that runs a script in that very image. */
  wrap(contained: Contained): string;
}

/** Whether two digests are of one image, whatever names it was pulled by. */
export const isSameImage = (a: string, b: string): boolean => a.split("@").at(-1) === b.split("@").at(-1);

export class Containers extends Context.Tag("Containers")<
  Containers,
  {
    /** Finds the image on a host, once per command and `environment`. Null if it is not there and may not be pulled. */
    open(
      host: Host,
      spec: ContainerSpec,
      hashTree: (dir: string) => Effect.Effect<string, HostError>,
      environment?: string,
    ): Effect.Effect<Container | null, HostError | Mistake>;
  }
>() {}
