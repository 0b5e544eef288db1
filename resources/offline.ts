// Tells whether this process is in the sandbox, from which no real machine or service may be reached.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";

/** A file in the sandbox's `bin`. The mark is on PATH because that is the one variable that every script inherits. */
export const offlineMark: string = ".omega-pipeline-offline";

/** The variable that holds the address of the sandbox's own GitHub. */
export const sandboxApiVariable: string = "OMEGA_PIPELINE_SANDBOX_API";

/** The directory of the sandbox that this process is in, if any. */
export function enclosingSandbox(): string | undefined {
  const bin = process.env.PATH?.split(":").find((dir) => existsSync(join(dir, offlineMark)));
  return bin && dirname(bin);
}

/** Throws in the sandbox, unless the address is its own GitHub's. Another loopback port may be a tunnel or a real registry. */
export function refuseIfOffline(url: URL): void {
  if (url.origin !== process.env[sandboxApiVariable] && enclosingSandbox())
    throw new Error(`the sandbox is offline, so ${url.host} is out of reach`);
}
