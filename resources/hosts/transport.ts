import type { Host } from "../../graph/host.ts";

/** A way to a computer: a host before its root and scheduler are known. */
export interface Transport extends Omit<Host, "root" | "scheduler"> {
  close(): void;
}
