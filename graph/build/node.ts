// An instance that this command has asked for, and how it reaches the others.

import type * as Effect from "effect/Effect";
import type { Mistake, Stop } from "../model/errors.ts";
import type { Json } from "../model/json.ts";
import type { Evaluation, Outcome } from "../model/outcome.ts";
import type { Family, Instance } from "../plan/instances.ts";
import type { Waiter } from "../plan/ownership.ts";
import type { Runner, Runners } from "../services/runner.ts";
import { Signal } from "../services/signal.ts";
import { Slots } from "../services/slots.ts";
import type { Standing } from "../services/target.ts";
import type { Command } from "./command.ts";
import type { Waits } from "./waits.ts";

/** The instance's own lifecycle and the scheduler write to a node. Others read its `standing`. */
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
  /** How it last ended, which outlasts its being reopened. */
  ended: Outcome | undefined;
  /** Its result while files of it are absent, and how to stop assuming those. */
  absent: Outcome | undefined;
  forgetFiles: (() => void) | undefined;
  /** The target that must have those files. */
  demandedBy: string | undefined;
  /** A result that it went by has been replaced since its lifecycle began. */
  isStale: boolean = false;
  /** Its result's temporary outputs, and the runner that can delete them. */
  temporary: { readonly runner: Runner; readonly paths: readonly string[] } | undefined;
  /** A target whose `for` has read its value, and what that was. */
  expands: { readonly target: string; readonly value: Json } | undefined;
  /** The failures that its task kind has taken as answers. */
  tolerated: readonly string[] | undefined;
  #readers: Set<Node> | undefined;
  #filesTurn: Slots | undefined;

  constructor(
    readonly instance: Instance,
    /** `--rerun` names it, and has not yet had its effect. */
    public rerun: boolean,
  ) {}

  /** The nodes that went by its result. They are noted only if results may lack files. */
  get readers(): Set<Node> {
    this.#readers ??= new Set();
    return this.#readers;
  }

  /** Keeps the deletion of its files and their remaking apart. */
  get filesTurn(): Slots {
    this.#filesTurn ??= new Slots(1);
    return this.#filesTurn;
  }

  /** What dependents go by. If absent files could not be made again, that is still the recorded result. */
  get offered(): Outcome | undefined {
    const { outcome } = this.standing.value;
    return outcome && !outcome.record ? (this.absent ?? outcome) : outcome;
  }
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
  /** How these instances would end in a dry run of their own, which tells the display nothing. */
  foresee(labels: readonly string[]): Effect.Effect<ReadonlyMap<string, Outcome>, Mistake>;
  knownNode(label: string): Node | undefined;
  outcomeOf(label: string): Outcome | undefined;
  /** The pipeline has `temporary` or `fetch`, without which no result is absent. */
  readonly mayLackFiles: boolean;
  /** Has an absent result's files made again, unless that has been tried. */
  demand(node: Node, by: string): void;
  /** Has a node go through its lifecycle again. */
  reopen(node: Node): void;
}
