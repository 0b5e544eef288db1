import * as Layer from "effect/Layer";
import type { LocalShell } from "../graph/local/shell.ts";
import { gitLayer } from "../resources/git.ts";
import { githubLayer } from "../resources/github.ts";
import { hostsLayer } from "../resources/hosts/layer.ts";
import { localShellLayer } from "../resources/local-shell.ts";
import { settingsLayer } from "../resources/settings.ts";
import type { TaskServices } from "../tasks/kinds.ts";

export type Services = TaskServices | LocalShell;

/** The real world. `config` is the settings file, if not the usual one. */
export const services = (config: string | undefined): Layer.Layer<Services> =>
  Layer.mergeAll(hostsLayer, localShellLayer, gitLayer, githubLayer).pipe(Layer.provideMerge(settingsLayer(config)));
