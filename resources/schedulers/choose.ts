import type { HostSpec } from "../../graph/host.ts";
import type { Scheduler } from "../../graph/scheduler.ts";
import type { Transport } from "../hosts/transport.ts";
import { localScheduler } from "./local.ts";

export const schedulerOn = (host: Transport, root: string, _name: NonNullable<HostSpec["scheduler"]>): Scheduler =>
  localScheduler(host, root);
