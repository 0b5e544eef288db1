import type { Node } from "../node.ts";

/** Milliseconds that a lock is left free for a more urgent target that is not ready yet, at least. */
const leastPatience = 1500;

/**
 * This command's targets that will take a lock on one host. A lock goes first to the target with the longest chain
 * behind it, which keeps that chain's later jobs off the critical path.
 */
export class Contenders {
  readonly #entries = new Map<Node, { locks: readonly string[]; rank: number; asking: boolean }>();

  enter(node: Node, locks: readonly string[], rank: number): void {
    if (locks.length > 0) this.#entries.set(node, { locks, rank, asking: false });
  }

  /** It is ready for the lock, or has it. */
  ask(node: Node): void {
    const own = this.#entries.get(node);
    if (own) own.asking = true;
  }

  leave(node: Node): void {
    this.#entries.delete(node);
  }

  /**
   * The target to let go first, if any. One that is not ready yet is waited for no longer than a quarter of the time
   * that it took to get here.
   */
  ahead(node: Node, askingSince: number): string | undefined {
    const own = this.#entries.get(node);
    if (!own) return undefined;
    const isPatient = performance.now() - askingSince < Math.max(leastPatience, askingSince / 4);
    for (const [other, { locks, rank, asking }] of this.#entries) {
      const isRival =
        rank > own.rank && !other.standing.value.outcome && locks.some((lock) => own.locks.includes(lock));
      if (isRival && (asking || isPatient)) return other.instance.label;
    }
    return undefined;
  }
}
