// Tells this program's own faults from all others.

/** Whether an error shows a fault of this program, and not of the user or the machine. */
export const isDefect = (error: unknown): boolean =>
  (error instanceof TypeError || error instanceof ReferenceError) && !("code" in error);
