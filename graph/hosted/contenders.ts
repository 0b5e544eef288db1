import type { Node } from "../node.ts";

/** Milliseconds that a lock is left free for a more urgent target that is not ready yet, at least. */
const leastPatience = 5000;

interface Entry {
  readonly locks: readonly string[];
  readonly rank: number;
  stage: "coming" | "asking" | "going";
}

/**
 * This command's targets that will take a lock on one host. A lock goes first to the target with the longest chain
 * behind it, which keeps that chain's later jobs off the critical path.
 */
export class Contenders {
  readonly #entries = new Map<Node, Entry>();

  enter(node: Node, locks: readonly string[], rank: number): void {
    if (locks.length > 0) this.#entries.set(node, { locks, rank, stage: "coming" });
  }

  /** Its step has been started. */
  go(node: Node): void {
    const own = this.#entries.get(node);
    if (own) own.stage = "going";
  }

  leave(node: Node): void {
    this.#entries.delete(node);
  }

  /**
   * The target to let go first, or undefined if it is this one's turn. A free lock is kept for one that is not ready
   * yet no longer than half the time that it took to get here.
   */
  ahead(node: Node, askingSince: number): string | undefined {
    const own = this.#entries.get(node);
    if (!own) return undefined;
    const rivals = [...this.#entries].filter(
      ([other, { locks }]) =>
        other !== node && !other.standing.value.outcome && locks.some((lock) => own.locks.includes(lock)),
    );
    const isPatient = performance.now() - askingSince < Math.max(leastPatience, askingSince / 2);
    const isTaken = rivals.some(([, { stage }]) => stage === "going");
    const first = rivals.find(([, { rank, stage }]) => rank > own.rank && (stage !== "coming" || isPatient || isTaken));
    own.stage = first ? "asking" : "going";
    return first?.[0].instance.label;
  }
}
