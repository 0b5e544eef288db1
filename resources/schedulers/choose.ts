// Gives a host the Scheduler that its `scheduler` key names.
import { type Scheduler, stateDirName } from "../../graph/index.ts";
import type { SchedulerName } from "../hosts/choices.ts";
import type { Transport } from "../hosts/transport.ts";
import { batchScheduler } from "./batch.ts";
import { localScheduler } from "./local.ts";
import { pbs } from "./pbs.ts";
import { slurm } from "./slurm.ts";

/** `env` holds this computer's variables, which may change how long a batch system is waited for. */
export const schedulerOn = (
  host: Transport,
  root: string,
  name: SchedulerName,
  env: NodeJS.ProcessEnv = process.env,
): Scheduler => {
  if (name === "local") return localScheduler(host, root);
  return batchScheduler(host, name === "pbs" ? pbs : (ask) => slurm(ask, `${root}/${stateDirName}`), env);
};
