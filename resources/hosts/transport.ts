// A way to a computer.

import type { Host } from "../../graph/index.ts";

/** A way to a computer: a host before its root and scheduler are known. */
export interface Transport extends Omit<Host, "root" | "scheduler"> {
  /** Closes it for good. A call can outlive its interrupted caller, and a session that it opened would never end. */
  close(): void;
}
