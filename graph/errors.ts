import * as Data from "effect/Data";

/** A wrong call, pipeline or setting. It ends the command with status 2; the message gives the cause and the cure. */
export class Mistake extends Data.TaggedError("Mistake")<{ readonly message: string }> {}

/** The work did not reach a verdict. */
export class Failed extends Data.TaggedError("Failed")<{
  /** One line: the cause, and the cure where there is one. */
  readonly reason: string;
  /** A few lines of evidence, such as a compiler's first errors. */
  readonly detail?: string | undefined;
  /** The file to read next, on the target's host. */
  readonly log?: string | undefined;
  /** The work was ended from outside, so its directory may hold something to resume. */
  readonly cutShort?: boolean | undefined;
}> {}

/** An outward action lacks its flag. */
export class Withheld extends Data.TaggedError("Withheld")<{ readonly gate: string; readonly action: string }> {}

/** The outcome is not known yet: the host is out of reach, or the command has stopped waiting. */
export class Waiting extends Data.TaggedError("Waiting")<{
  readonly reason: string;
  readonly unreachable?: boolean | undefined;
}> {}

export type Stop = Mistake | Failed | Withheld | Waiting;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
