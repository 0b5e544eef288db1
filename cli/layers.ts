import * as Layer from "effect/Layer";
import type { Containers } from "../graph/container.ts";
import type { LocalShell } from "../graph/local/shell.ts";
import { containersLayer } from "../resources/containers/layer.ts";
import { gitLayer } from "../resources/git.ts";
import { githubLayer } from "../resources/github.ts";
import { hostsLayer } from "../resources/hosts/layer.ts";
import { localShellLayer } from "../resources/local-shell.ts";
import type { Settings } from "../resources/settings.ts";
import { storesLayer } from "../resources/stores/layer.ts";
import type { TaskServices } from "../tasks/kinds.ts";

export type Services = TaskServices | LocalShell | Containers;

/** The real world. */
export const services = (settings: Layer.Layer<Settings>): Layer.Layer<Services> =>
  Layer.mergeAll(hostsLayer, localShellLayer, containersLayer, storesLayer, gitLayer, githubLayer).pipe(
    Layer.provideMerge(settings),
  );
