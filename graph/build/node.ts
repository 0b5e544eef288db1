// An instance that this command has asked for, and how it reaches the others.

import type * as Effect from "effect/Effect";
import type { Stop } from "../model/errors.ts";
import type { Evaluation, Outcome } from "../model/outcome.ts";
import type { Family, Instance } from "../plan/instances.ts";
import type { Waiter } from "../plan/ownership.ts";
import type { Runner, Runners } from "../services/runner.ts";
import { Signal } from "../services/signal.ts";
import type { Standing } from "../services/target.ts";
import type { Command } from "./command.ts";
import type { Waits } from "./waits.ts";

/** Only the instance's own lifecycle writes to a node. Others read its `standing`. */
export class Node {
  readonly standing: Signal<Standing> = new Signal<Standing>({});
  /** The instances that it has named so far. */
  readonly links: Set<string> = new Set();
  evaluation: Evaluation = {};
  runner: Runner | undefined;
  /** When its work began in this command, in milliseconds since 1970. */
  began: number | undefined;
  /** The failures that it has been tried again after. */
  retried: number = 0;

  constructor(
    readonly instance: Instance,
    /** `--rerun` names it, and has not yet had its effect. */
    public rerun: boolean,
  ) {}
}

/** The build as one lifecycle sees it. */
export interface Build {
  readonly command: Command;
  readonly runners: Runners;
  readonly waits: Waits;
  /** A target's instances. Finding them out may take other targets' values. */
  family(name: string, waiter?: Waiter): Effect.Effect<Family, Stop>;
  /** A target's instances, if they are known by now. */
  knownFamily(name: string): Family | undefined;
  /** The instances with these names that the user asked for. */
  goals(names: readonly string[], waiter: Waiter): Effect.Effect<readonly Node[], Stop>;
  /** Starts building an instance, unless that has been done. */
  node(instance: Instance): Node;
  outcomeOf(label: string): Outcome | undefined;
}
