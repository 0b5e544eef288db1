import type * as Effect from "effect/Effect";
import type { Stop } from "./errors.ts";
import type { Family, Instance } from "./instances.ts";
import type { Facts, Outcome } from "./outcome.ts";
import { Signal } from "./signal.ts";

/** Where a job's files are or will be, and which attempt makes them. */
export interface Placement {
  readonly key: string;
  readonly dir: string;
  readonly attempt: string;
}

/** How far an instance has come, for those that wait on it. */
export interface Standing {
  /** Withdrawn if that attempt fails. */
  readonly placement?: Placement | undefined;
  /** The attempt's job, once it is in the queue. */
  readonly job?: string | undefined;
  readonly outcome?: Outcome | undefined;
}

/** An instance that this command has asked for. */
export class Node {
  readonly standing: Signal<Standing> = new Signal<Standing>({});
  readonly facts: Facts = {};
  /** When its work began in this command. */
  began: number | undefined;
  /** The failures that it has been tried again after. */
  retried: number = 0;

  constructor(
    readonly instance: Instance,
    /** `--rerun` names it, and has not yet had its effect. */
    public rerun: boolean,
  ) {}

  get outcome(): Effect.Effect<Outcome> {
    return this.standing.until(({ outcome }) => outcome);
  }
}

/** How an instance reaches the others. */
export interface Graph {
  family(name: string): Effect.Effect<Family, Stop>;
  /** The instances that the user asked for. It fails if some with one of these names could not be made out. */
  goals(names: readonly string[]): Effect.Effect<readonly Node[], Stop>;
  /** Starts building it, unless that has been done. */
  node(instance: Instance): Node;
}
