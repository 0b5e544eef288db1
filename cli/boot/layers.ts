// Puts together the real services that commands run with.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { Pipeline } from "../../graph/index.ts";
import { containersLayer } from "../../resources/containers/layer.ts";
import type { Git } from "../../resources/git.ts";
import type { GitHub } from "../../resources/github.ts";
import { hostsLayer } from "../../resources/hosts/layer.ts";
import { localShellLayer } from "../../resources/local-shell.ts";
import type { Settings } from "../../resources/settings.ts";
import { storesLayer } from "../../resources/stores/layer.ts";
import type { CommandServices } from "../../tasks/family.ts";

export type Services = CommandServices;

const gitServices: Layer.Layer<Git | GitHub> = Layer.unwrapEffect(
  Effect.promise(async () => {
    const [{ gitLayer }, { githubLayer }] = await Promise.all([
      import("../../resources/git.ts"),
      import("../../resources/github.ts"),
    ]);
    return Layer.merge(gitLayer, githubLayer);
  }),
);

/** The real services. Only task kinds reach git and GitHub, so a pipeline of scripts does not pay for loading them. */
export function services(
  settings: Layer.Layer<Settings>,
  { targets }: Pick<Pipeline, "targets">,
): Layer.Layer<Services> {
  const hasTasks = Object.values(targets).some(({ uses, adopt }) => uses ?? adopt);
  const git = hasTasks ? gitServices : (Layer.empty as typeof gitServices);
  return Layer.mergeAll(hostsLayer, localShellLayer, containersLayer, storesLayer, git).pipe(
    Layer.provideMerge(settings),
  );
}
