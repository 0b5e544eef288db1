// Reaches a host through the ssh2 library.

import { PassThrough } from "node:stream";
import ssh2, { type ServerHostKeyAlgorithm } from "ssh2";
import { Mistake, messageOf } from "../../../graph/index.ts";
import type { SshConfig } from "./config.ts";
import { expand, identities } from "./identities.ts";
import { type KnownKey, knownKeys, objectionTo } from "./known-hosts.ts";
import type { Dialer, Trouble } from "./link.ts";
import { endedEarly } from "./openssh.ts";

const unsupported = ["ProxyJump", "ProxyCommand", "RevokedHostKeys"];

const keyTypes: Readonly<Partial<Record<ServerHostKeyAlgorithm, string>>> = {
  "ssh-ed25519": "ssh-ed25519",
  "ecdsa-sha2-nistp256": "ecdsa-sha2-nistp256",
  "ecdsa-sha2-nistp384": "ecdsa-sha2-nistp384",
  "ecdsa-sha2-nistp521": "ecdsa-sha2-nistp521",
  "rsa-sha2-512": "ssh-rsa",
  "rsa-sha2-256": "ssh-rsa",
};

/** A server has several keys, and should show one that we can check. */
function preferring(known: readonly KnownKey[]): ServerHostKeyAlgorithm[] {
  const rank = (type: string) => (known.some((key) => key.type === type && !key.revoked) ? 0 : 1);
  return Object.entries(keyTypes)
    .sort(([, a], [, b]) => rank(a) - rank(b))
    .map(([algorithm]) => algorithm as ServerHostKeyAlgorithm);
}

/** A connection of our own, made in this process with a key or an agent. Rejects with a mistake. */
export async function ssh2Dialer(name: string, config: SshConfig): Promise<Dialer> {
  const option = unsupported.find((option) => (config.get(option.toLowerCase()) ?? "none") !== "none");
  if (option) {
    throw new Mistake({
      message: `The ssh configuration for ${config.destination} has ${option}, which the ssh2 transport cannot follow. Give ${name} the transport openssh.`,
    });
  }
  const [host = "", port, username] = [config.get("hostname"), Number(config.get("port")), config.get("user")];
  const listedAs = config.get("hostkeyalias") ?? (port === 22 ? host : `[${host}]:${port}`);
  const files = ["userknownhostsfile", "globalknownhostsfile"].flatMap((option) =>
    (config.get(option)?.split(/ (?=[/~%])/) ?? []).map((file) => expand(file, config)),
  );
  const known = await knownKeys(listedAs, files);
  const addKey = "Name your key with IdentityFile in ~/.ssh/config, or add it with ssh-add if it has a passphrase";
  let trouble: Trouble | undefined;

  return {
    thaw: "Check your network",
    explain: async (said) => trouble ?? endedEarly(said),
    open(command) {
      trouble = undefined;
      const client = new ssh2.Client();
      const [input, output, errors] = [new PassThrough(), new PassThrough(), new PassThrough()];
      let stage: "connecting" | "authenticating" | "in" | "closed" = "connecting";
      const closed = new Promise<string>((resolve) => {
        const fail = (found: Trouble) => {
          if (stage !== "closed") trouble ??= found;
          resolve("");
        };
        const lose = (error: unknown) =>
          fail(
            stage === "authenticating"
              ? { reason: `the login as ${username} was refused: ${messageOf(error)}. ${addKey}`, retry: "never" }
              : { reason: `${messageOf(error) || "the connection failed"}. Check your network`, retry: "later" },
          );
        const hostVerifier = (key: Buffer) => {
          const reason = objectionTo(key, known, listedAs, config.destination);
          if (reason) fail({ reason, retry: "never" });
          return !reason;
        };
        // After an agent's error, the other keys are still tried.
        client.on("error", (error) => error.level === "agent" || lose(error));
        client.on("close", () => lose("the server closed the connection"));
        client.once("handshake", () => (stage = "authenticating"));
        client.on("ready", () => {
          stage = "in";
          client.setNoDelay(true).exec(command, (error, channel) => {
            if (error) return lose(error);
            input.pipe(channel).on("error", lose);
            channel.pipe(output);
            channel.stderr.pipe(errors);
            channel.on("close", () => resolve(""));
          });
        });
        identities(config)
          .then((authHandler) => {
            if (authHandler.length === 0) return fail({ reason: `there is no key to offer. ${addKey}`, retry: "soon" });
            if (stage === "closed") return;
            const algorithms = { serverHostKey: preferring(known) };
            client.connect({ host, port, username, authHandler, hostVerifier, algorithms, readyTimeout: 0 });
          })
          .catch((error) => fail({ reason: messageOf(error), retry: "never" }));
      });
      const close = () => {
        stage = "closed";
        client.destroy();
      };
      return { input, output, errors, closed, close };
    },
  };
}
