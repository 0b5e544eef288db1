// Reaches a host through the system's ssh.

import { commandLine } from "../../../graph/index.ts";
import { processChannel } from "../process-channel.ts";
import { ask, lastLine, type SshConfig } from "./config.ts";
import type { Dialer, Trouble } from "./link.ts";

/** Whatever the configuration says for the user's own logins, ours asks nothing and carries only the session. */
const quietly = [
  ...["-T", "-a", "-x"],
  ...[
    "BatchMode=yes",
    "ControlMaster=no",
    "ClearAllForwardings=yes",
    "Tunnel=no",
    "PermitLocalCommand=no",
    "LogLevel=INFO",
  ].flatMap((option) => ["-o", option]),
];

/** Options that an older `ssh` would refuse, so each is given only if the configuration has it. */
const newer = { remotecommand: "none", sessiontype: "default", stdinnull: "no", forkafterauthentication: "no" };

function opener(config: SshConfig, args: readonly string[]): Dialer["open"] {
  const overrides = Object.entries(newer).flatMap(([option, value]) =>
    config.get(option) === undefined ? [] : ["-o", `${option}=${value}`],
  );
  // A jump host's ssh does not inherit BatchMode, and would ask in a window.
  const env = { ...process.env, SSH_ASKPASS_REQUIRE: "never" };
  return (command) =>
    processChannel("ssh", [...quietly, ...overrides, ...args, "--", config.destination, command], env, "kill");
}

export const endedEarly = (said: string): Trouble => ({
  reason: `the session ended before bash was ready${said && ` (${lastLine(said)})`}`,
  retry: "later",
});

function throughMaster(config: SshConfig, controlPath: string, patience: number): Dialer {
  const { destination } = config;
  // The path is spelled out, because ProxyCommand can change what %C stands for.
  const socket = ["-S", controlPath.replaceAll("%", "%%")];
  // Unlike -M, `auto` replaces the socket that a killed master leaves behind.
  const asMaster = config.get("controlmaster") === "auto" ? [] : ["-o", "ControlMaster=auto"];
  const logIn = commandLine(["ssh", "-fN", ...asMaster, destination]);
  return {
    // Without a master ssh would log in afresh, but through this proxy it gets nowhere.
    open: opener(config, [...socket, "-o", "ProxyCommand=false"]),
    thaw: `End the connection with \`${commandLine(["ssh", "-O", "exit", destination])}\`, and log in again with \`${logIn}\``,
    async explain(said) {
      try {
        await ask("ssh", [...socket, "-O", "check", "--", destination], patience);
      } catch {
        return { reason: `there is no open ssh connection. Log in with \`${logIn}\``, retry: "soon" };
      }
      if (!said.includes("Session open refused")) return endedEarly(said);
      return {
        reason: `the server allows no more sessions on your connection to ${destination}. Close one of your shells there`,
        retry: "soon",
      };
    },
  };
}

/** Why a login of our own failed. Only what is known to be the network's fault is tried again. */
export function explainLogin(destination: string, said: string): Trouble {
  const ssh = commandLine(["ssh", destination]);
  const refusal = /Permission denied \(.*\)|Too many authentication failures/.exec(said)?.[0];
  if (refusal) {
    const cure = `Add your key with ssh-add, or, if it asks for a passcode, set ControlMaster and ControlPath for it in ~/.ssh/config and log in with \`${ssh}\``;
    return { reason: `the login was refused: ${refusal}. ${cure}`, retry: "never" };
  }
  if (said.includes("Host key verification failed")) {
    const fault = /REVOKED/.test(said) ? "is revoked" : /HAS CHANGED/.test(said) ? "has changed" : "is not known";
    return { reason: `its host key ${fault}. Run \`${ssh}\`, and check the key against the site's`, retry: "never" };
  }
  const last = lastLine(said).replace(/\.$/, "");
  return /connect to host|resolve hostname|timed out|Connection (closed|reset|to .* closed)|Broken pipe/.test(last)
    ? { reason: `${last}. Check your network`, retry: "later" }
    : { reason: `${endedEarly(said).reason}. See whether \`${ssh} bash -lc true\` works`, retry: "never" };
}

/** The system's ssh: only through the user's master connection if one is configured, else by a login of its own. */
export function opensshDialer(config: SshConfig, patience: number): Dialer {
  const controlPath = config.get("controlpath") ?? "none";
  if (controlPath !== "none") return throughMaster(config, controlPath, patience);
  return {
    open: opener(config, []),
    thaw: "Check your network",
    explain: async (said) => explainLogin(config.destination, said),
  };
}
