// Tells why a script failed, from its exit status and its log.
import { Failed } from "./errors.ts";
import { setupStatusIn, withoutSetupStatus } from "./setup.ts";

/** How much of a log's end is searched for its first error. */
export const logWindow: number = 256 * 1024;

const errorLine =
  /\b(error|fatal|failed|exception|panic)\b[:\s]|not found|no such file|permission denied|undefined reference/i;

/** The first line that looks like an error with a few after it, or else the last lines. */
export function firstError(log: string): string | undefined {
  const lines = log
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => line.slice(0, 300));
  const first = lines.findIndex((line) => errorLine.test(line));
  return (first < 0 ? lines.slice(-8) : lines.slice(first, first + 8)).join("\n") || undefined;
}

export function scriptFailure(status: number, log: string | undefined, tail: string): Failed {
  const signal = status > 128 && status < 160 ? status - 128 : 0;
  const ofSetup = setupStatusIn(tail);
  const exit = ofSetup ? `its setup failed with status ${ofSetup}` : `its script exited with status ${status}`;
  const lacksModule = status === 127 && !ofSetup && /: module: command not found$/m.test(tail);
  const cure = lacksModule ? ". Put `module load` under setup, which runs with the login's functions" : "";
  const reason = signal ? `its script was killed by signal ${signal}` : exit + cure;
  const cutShort = [1, 9, 15].includes(signal);
  return new Failed({ reason, log, detail: firstError(withoutSetupStatus(tail)), cutShort, transient: cutShort });
}
