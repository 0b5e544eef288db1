// Which command may append to the journals of records and of stored outputs. `services/small-files.ts` says why only one.

import { smallFilesIn } from "../../services/small-files.ts";
import { Locks } from "./locks.ts";

const lock = ["appending"];

/** Makes this command the one, unless another is. */
export function startAppending(locks: Locks, state: string): boolean {
  if (locks.tryTake(lock) !== null) return false;
  for (const files of Object.values(smallFilesIn(state))) files.takeOver();
  return true;
}

export function stopAppending(locks: Locks, state: string, writeOut: boolean = false): void {
  try {
    for (const files of Object.values(smallFilesIn(state))) files.handBack(writeOut);
  } finally {
    locks.release(lock);
  }
}

/** Leaves every record and stored output in a file of its own, unless another command is appending. */
export function writeJournalsOut(state: string): void {
  const locks = new Locks(state);
  try {
    if (startAppending(locks, state)) stopAppending(locks, state, true);
  } finally {
    locks.close();
  }
}
