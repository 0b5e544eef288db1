import type { Hosts } from "../graph/host.ts";
import type { TaskKinds } from "../graph/task.ts";
import type { Git } from "../resources/git.ts";
import type { GitHub } from "../resources/github.ts";
import type { Settings } from "../resources/settings.ts";

/** The services that task kinds may ask for. */
export type TaskServices = Hosts | Settings | Git | GitHub;

export const taskKinds: TaskKinds<TaskServices> = {
  "warnings.compare": async () => (await import("./warnings/task.ts")).compareWarnings,
  "omega.polaris-pin": async () => (await import("./pins/polaris-pin.ts")).polarisPin,
  "omega.pin": async () => (await import("./pins/pin.ts")).pin,
  "omega.publish": async () => (await import("./pins/publish.ts")).publish,
};
