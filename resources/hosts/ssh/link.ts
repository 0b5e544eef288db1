// Keeps the one session with a host open.

import { type Input, Mistake, Waiting } from "../../../graph/index.ts";
import { type Channel, type Reply, Session } from "../session.ts";
import login from "./login.sh";

/** Why a host is out of reach, and when to try again. */
export interface Trouble {
  /** The cause and the cure. */
  readonly reason: string;
  /** `soon` if trying makes no login; `never` if a login was refused, since repeating that locks accounts. */
  readonly retry: "soon" | "later" | "never";
}

/** One way to run a command on a host. */
export interface Dialer {
  open(command: string): Channel;
  /** Why a channel ended before its session began, given what it said on standard error. */
  explain(said: string): Promise<Trouble>;
  /** What to do about a connection that has frozen. */
  readonly thaw: string;
}

/** Seconds of silence after which a connection counts as frozen. Throws a mistake. */
export function patience(): number {
  const text = process.env.OMEGA_PIPELINE_SSH_TIMEOUT || "30";
  if (Number(text) >= 0.1 && Number(text) <= 3600) return Number(text);
  throw new Mistake({ message: `OMEGA_PIPELINE_SSH_TIMEOUT is "${text}". Give seconds, from 0.1 to 3600.` });
}

const beatsPerPatience = 6;
const triesPerCall = 3;

/** A command that means the same to bash, zsh, csh and fish, one of which is the first to read it. */
function loginCommand(beatSeconds: number): string {
  const escaped = login
    .replace(/^(#.*)?\n/gm, "")
    .replace(/['!\\\n]/g, (character) => `\\x${Buffer.from(character).toString("hex")}`);
  return `exec bash --norc -p -c 'eval "$(printf %b "$0")"' '${escaped}' ${beatSeconds.toFixed(3)}`;
}

const printVariables = `for __name in $(compgen -e); do printf '%s=%s\\0' "$__name" "\${!__name}"; done`;

const parseVariables = ({ stdout }: Reply): Record<string, string> =>
  Object.fromEntries([...stdout.toString().matchAll(/([^=]+)=([^\0]*)\0/g)].map(([, name, value]) => [name, value]));

interface Connection {
  readonly session: Session;
  /** The login's variables. Rejects with `Waiting`. */
  readonly env: Promise<Record<string, string>>;
}

/** The one session with a host: opened on demand, watched, opened again if it drops, and left alone after a failure. */
export class Link {
  #connection: Connection | undefined;
  #failure: { readonly error: Waiting; readonly until: number } | undefined;
  #failuresInARow = 0;
  /** The sessions that we ended, and why. Their calls are not repeated. */
  readonly #ended = new WeakMap<Session, Waiting>();

  constructor(
    private readonly name: string,
    private readonly dialer: Dialer,
    private readonly patience: number,
  ) {}

  /** Rejects with `Waiting`. */
  async env(): Promise<Record<string, string>> {
    return this.#connect().env;
  }

  /** As `Session.run`, but rejects with `Waiting`. */
  async run(script: string, input?: Input, functions?: string): Promise<Reply> {
    for (let tries = 1; ; tries++) {
      const { session, env } = this.#connect();
      await env;
      try {
        const reply = await session.run(script, input, functions);
        this.#failuresInARow = 0;
        return reply;
      } catch {
        if (tries === triesPerCall) this.#end(session, { reason: "the session keeps dropping", retry: "later" });
        const ended = this.#ended.get(session);
        if (ended) throw ended;
      }
    }
  }

  /** Ends the session, and gives the error that its calls get. A later call opens another. */
  close(): Waiting {
    const error = this.#unreachable("the connection was closed");
    const session = this.#connection?.session;
    if (session) this.#ended.set(session, error);
    session?.close();
    this.#connection = undefined;
    return error;
  }

  #unreachable(reason: string): Waiting {
    return new Waiting({ reason: `cannot reach ${this.name}: ${reason}`, unreachable: true });
  }

  /** Gives up a session, and answers every call with this trouble until it is time to try again. */
  #end(session: Session, { reason, retry }: Trouble): Waiting {
    const known = this.#ended.get(session);
    if (known) return known;
    const error = this.#unreachable(reason);
    const later = () => Math.min(120, 5 * 2 ** this.#failuresInARow++);
    const seconds = retry === "never" ? Number.POSITIVE_INFINITY : retry === "soon" ? 1 : later();
    this.#failure = { error, until: Date.now() + seconds * 1000 };
    this.#ended.set(session, error);
    session.close();
    if (this.#connection?.session === session) this.#connection = undefined;
    return error;
  }

  #connect(): Connection {
    if (this.#failure && Date.now() < this.#failure.until) throw this.#failure.error;
    if (this.#connection) return this.#connection;
    const channel = this.dialer.open(loginCommand(this.patience / beatsPerPatience));
    const session = new Session(channel);
    const env = session.run(printVariables).then(
      (reply) => {
        void channel.closed.then(() => {
          if (this.#connection?.session === session) this.#connection = undefined;
          channel.close();
        });
        return parseVariables(reply);
      },
      async (lost: Error) => {
        throw this.#ended.get(session) ?? this.#end(session, await this.dialer.explain(lost.message));
      },
    );
    this.#connection = { session, env };
    this.#watch(channel, this.#connection);
    return this.#connection;
  }

  /** Counts ticks rather than reading a clock, so that a laptop's sleep or a busy moment here is not taken for silence. */
  #watch(channel: Channel, { session, env }: Connection): void {
    // The startup file of the user's own shell runs before the first sign of life, so that gets twice as long.
    let [allowed, silent, loggingIn] = [2, 0, 0];
    let isIn = false;
    env.then(() => (isIn = true)).catch(() => {});
    channel.output.on("data", () => (silent = 0));
    channel.errors.on("data", (chunk: Buffer) => {
      silent = 0;
      if (chunk.includes(0)) allowed = 1;
    });
    const timer = setInterval(
      () => {
        if (session.isLost) return clearInterval(timer);
        if (session.isBusy && ++silent > allowed * beatsPerPatience) {
          const reason = `it has not answered for ${allowed * this.patience} s. ${this.dialer.thaw}`;
          this.#end(session, { reason, retry: "later" });
        } else if (!isIn && ++loggingIn > 10 * beatsPerPatience) {
          const reason = `the login has not finished in ${10 * this.patience} s. See what your login scripts there wait for`;
          this.#end(session, { reason, retry: "later" });
        }
      },
      (this.patience * 1000) / beatsPerPatience,
    ).unref();
  }
}
