// Another computer as a host.

import * as Effect from "effect/Effect";
import { Mistake, memo, messageOf, Waiting } from "../../../graph/index.ts";
import type { Transport } from "../transport.ts";
import { readConfig } from "./config.ts";
import { operationsOver } from "./files.ts";
import { Link, patience } from "./link.ts";
import { opensshDialer } from "./openssh.ts";
import type { Run } from "./session-calls.ts";

type Client = "openssh" | "ssh2";

/** Kept for the whole command, so that a host's failure is remembered however often it is opened. */
const links = new Map<string, Promise<Link>>();

async function linkTo(name: string, client: Client, address: string): Promise<Link> {
  const seconds = patience();
  const config = await readConfig(name, address);
  const dialer =
    client === "openssh" ? opensshDialer(config, seconds) : await (await import("./ssh2.ts")).ssh2Dialer(name, config);
  return new Link(name, dialer, seconds);
}

const orStop = <A>(call: () => Promise<A>): Effect.Effect<A, Waiting | Mistake> =>
  Effect.tryPromise({
    try: call,
    catch: (error) =>
      error instanceof Waiting || error instanceof Mistake ? error : new Mistake({ message: messageOf(error) }),
  });

/** Another computer, once it has answered. */
export const sshTransport = (
  name: string,
  client: Client,
  address: string,
): Effect.Effect<Transport, Waiting | Mistake> =>
  Effect.gen(function* () {
    const link = yield* orStop(() => memo(links, `${name} ${client} ${address}`, () => linkTo(name, client, address)));
    let closed: Waiting | undefined;
    const close = () => {
      closed ??= link.close();
    };
    const run: Run = (...call) => (closed ? Promise.reject(closed) : link.run(...call));
    const env = yield* orStop(() => link.env()).pipe(Effect.onInterrupt(() => Effect.sync(close)));
    return { name, env, close, ...operationsOver(name, run) };
  });
