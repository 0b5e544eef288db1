// The keys that the ssh2 transport offers.

import { userInfo } from "node:os";
import ssh2, { type AnyAuthMethod, type ParsedKey } from "ssh2";
import { readIfThere } from "../../../graph/index.ts";
import type { SshConfig } from "./config.ts";

/** A path from the configuration, with the `~`, tokens and variables that `ssh -G` leaves in it. */
export function expand(path: string, config: SshConfig): string {
  const { homedir, username } = userInfo();
  const tokens: Record<string, string | undefined> = {
    "~": homedir,
    "%d": homedir,
    "%u": username,
    "%h": config.get("hostname"),
    "%n": config.get("host"),
    "%p": config.get("port"),
    "%r": config.get("user"),
    "%%": "%",
  };
  return path.replace(
    /^~(?=\/)|%.|\$\{(\w+)\}/g,
    (all, variable) => (variable ? process.env[variable] : tokens[all]) ?? all,
  );
}

/** Nothing if the file is missing or needs a passphrase. */
function keyIn(file: string): ParsedKey[] {
  const key = ssh2.utils.parseKey(readIfThere(file) ?? "");
  return key instanceof Error ? [] : [key];
}

function agentSocket(config: SshConfig): string | undefined {
  const setting = config.get("identityagent") ?? "SSH_AUTH_SOCK";
  if (setting === "none") return undefined;
  return /^(SSH_AUTH_SOCK|\$\w+)$/.test(setting) ? process.env[setting.replace("$", "")] : expand(setting, config);
}

/** The ways to log in: the agent's keys, then the files'. Servers count refusals, so no key is offered twice. */
export async function identities(config: SshConfig): Promise<AnyAuthMethod[]> {
  const username = config.get("user") ?? "";
  const files = config.all("identityfile").map((file) => expand(file, config));
  const named = files.flatMap((file) => [...keyIn(file), ...keyIn(`${file}.pub`)]);
  const among = (keys: readonly ParsedKey[], key: ParsedKey) =>
    keys.some((other) => other.getPublicSSH().equals(key.getPublicSSH()));
  const socket = agentSocket(config);
  const agent = socket ? new ssh2.OpenSSHAgent(socket) : undefined;
  const held = await new Promise<ParsedKey[]>((resolve) =>
    agent ? agent.getIdentities((_, keys) => resolve((keys ?? []) as ParsedKey[])) : resolve([]),
  );
  const offered = config.get("identitiesonly") === "yes" ? held.filter((key) => among(named, key)) : held;
  if (agent) agent.getIdentities = (answer) => answer(undefined, offered);
  return [
    ...(agent && offered.length > 0 ? [{ type: "agent", username, agent } as const] : []),
    ...named
      .filter((key) => key.isPrivateKey() && !among(offered, key))
      .map((key) => ({ type: "publickey", username, key }) as const),
  ];
}
