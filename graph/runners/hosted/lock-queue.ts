// Orders this command's targets that will take a lock on one host. A lock goes first to the target with the longest
// chain behind it, which keeps that chain's later jobs off the critical path.

/** Milliseconds that a lock is left free for a more urgent target that is not ready yet, at least. */
const leastPatience = 5000;

interface Contender {
  readonly locks: readonly string[];
  readonly rank: number;
  readonly hasEnded: () => boolean;
  /** One that is `holding` has its locks, which keep the others out for as long as need be. */
  stage: "coming" | "asking" | "going" | "holding";
}

export class LockQueue {
  readonly #contenders = new Map<string, Contender>();
  #highestRank = 0;

  constructor(private readonly began: number) {}

  enter(label: string, contender: Omit<Contender, "stage">): void {
    if (contender.locks.length === 0) return;
    this.#contenders.set(label, { ...contender, stage: this.#contenders.get(label)?.stage ?? "coming" });
    this.#highestRank = Math.max(this.#highestRank, contender.rank);
  }

  /** The target's step has been started. */
  go(label: string): void {
    const own = this.#contenders.get(label);
    if (own) own.stage = "going";
  }

  isGoing(label: string): boolean {
    return this.#contenders.get(label)?.stage === "going";
  }

  hold(label: string): void {
    const own = this.#contenders.get(label);
    if (own) own.stage = "holding";
  }

  leave(label: string): void {
    this.#contenders.delete(label);
  }

  /**
   * The target to let go first, or undefined if it is this one's turn. A free lock is kept for one that is not ready
   * yet no longer than half the time that it took to get here.
   */
  ahead(label: string, askingSince: number, now: number): string | undefined {
    const own = this.#contenders.get(label);
    if (!own) return undefined;
    const isRival = ([other, { locks, hasEnded }]: [string, Contender]) =>
      other !== label && !hasEnded() && locks.some((lock) => own.locks.includes(lock));
    const rivals = own.rank < this.#highestRank ? [...this.#contenders].filter(isRival) : [];
    const isPatient = now - askingSince < Math.max(leastPatience, (askingSince - this.began) / 2);
    const isTaken = rivals.some(([, { stage }]) => stage === "going" || stage === "holding");
    const first = rivals.find(
      ([, { rank, stage }]) => rank > own.rank && stage !== "holding" && (stage !== "coming" || isPatient || isTaken),
    );
    own.stage = first ? "asking" : "going";
    return first?.[0];
  }
}
