// Checks a host's key against known_hosts.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { commandLine } from "../../../graph/index.ts";
import { ask } from "./config.ts";

export interface KnownKey {
  readonly file: string;
  readonly revoked: boolean;
  readonly type: string;
  readonly base64: string;
}

/** The keys listed for a host, which `ssh-keygen` finds behind hashes and patterns. Authorities are left out. */
export async function knownKeys(host: string, files: readonly string[]): Promise<KnownKey[]> {
  const inFile = async (file: string) => {
    const found = await ask("ssh-keygen", ["-F", host, "-f", file]).catch((error) => {
      // A silent status 1 means no match. A file that cannot be read might have revoked the key.
      if (error.code === 1 && error.stderr === "") return "";
      throw error;
    });
    return [...found.matchAll(/^[ \t]*(@revoked[ \t]+)?[^@#\s]\S*[ \t]+(\S+)[ \t]+(\S+)/gm)].map(
      ([, revoked, type = "", base64 = ""]) => ({ file, revoked: revoked !== undefined, type, base64 }),
    );
  };
  return (await Promise.all(files.filter((file) => existsSync(file)).map(inFile))).flat();
}

/** Why a host's key is refused, with the cure; undefined if it is trusted. */
export function objectionTo(
  key: Buffer,
  known: readonly KnownKey[],
  host: string,
  destination: string,
): string | undefined {
  const fingerprint = `SHA256:${createHash("sha256").update(key).digest("base64").replace(/=+$/, "")}`;
  const same = known.filter(({ base64 }) => base64 === key.toString("base64"));
  const revocation = same.find(({ revoked }) => revoked);
  if (revocation) return `its host key ${fingerprint} is revoked in ${revocation.file}. Ask the site's administrators`;
  if (same.length > 0) return undefined;
  const accept = `run \`${commandLine(["ssh", destination])}\` once and accept it`;
  const former = known.find(({ revoked }) => !revoked);
  if (!former) return `its host key ${fingerprint} is not known. If the site publishes that fingerprint, ${accept}`;
  const forget = commandLine(["ssh-keygen", "-R", host, "-f", former.file]);
  return `its host key has changed to ${fingerprint}. Only if the site has announced that, remove the old one with \`${forget}\`, then ${accept}`;
}
