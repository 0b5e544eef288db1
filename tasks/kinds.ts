import type { Hosts } from "../graph/host.ts";
import type { TaskKinds } from "../graph/task.ts";
import type { Settings } from "../resources/settings.ts";

/** The services that task kinds may ask for. */
export type TaskServices = Hosts | Settings;

export const taskKinds: TaskKinds<TaskServices> = {};
