// How one target stands, as `status` tells it, for the command itself and for the families' own views.
import { hasResult, type LastState, type Outcome } from "../graph/index.ts";

/** How a target stands. Its `progress` is as the last command that watched it saw it. */
export interface TargetStatus extends Omit<LastState, "at" | "result" | "from"> {
  readonly target: string;
  /** Present if its host is out of reach: when all this was last known to be so. */
  readonly asOf?: string | undefined;
}

export interface StatusView {
  readonly outcomes: ReadonlyMap<string, Outcome>;
  /** What earlier commands saw, by target. */
  readonly before: Readonly<Record<string, LastState>>;
  targetStatus(target: string): TargetStatus | undefined;
}

export const isDone = ({ state }: TargetStatus): boolean => hasResult(state);

export const lastSeenNote = ({ asOf }: Pick<TargetStatus, "asOf">): string =>
  asOf ? ` (last seen ${asOf.slice(0, 16).replace("T", " ")} UTC)` : "";

export function describeStatus(local: TargetStatus): string {
  const { state, reason, job, progress } = local;
  const notes = isDone(local) ? [] : [job && !reason.includes(job) && `job ${job}`, reason, progress].filter(Boolean);
  return `${state}${notes.length > 0 ? `: ${notes.join(", ")}` : ""}${lastSeenNote(local)}`;
}
