import * as Schema from "effect/Schema";
import { loginFor } from "./credentials.ts";
import {
  exchange,
  isLoopback,
  type Patience,
  pauseAfter,
  type Request,
  type Response,
  Transient,
  whole,
} from "./http.ts";

/** A repository in a registry, and what calls to it share. */
export interface Remote {
  readonly origin: URL;
  readonly repository: string;
  readonly env: NodeJS.ProcessEnv;
  readonly patience: Patience;
  /** Authorization headers, by the access that they were asked for. */
  readonly granted: Map<Access, string>;
}

export type Access = "pull" | "pull,push" | "pull,push,delete";

const token = Schema.optional(Schema.String.pipe(Schema.pattern(/^[!-~]*$/)));
const Grant = Schema.parseJson(Schema.Struct({ token, access_token: token }));

/** The requests of one operation: logs in when asked to, follows redirects, and turns refusals into errors. */
export class Session {
  constructor(
    readonly remote: Remote,
    private readonly access: Access,
    readonly signal: AbortSignal,
  ) {}

  async retrying<A>(attempt: () => Promise<A>): Promise<A> {
    for (let tries = 0; ; tries++) {
      try {
        return await attempt();
      } catch (error) {
        await pauseAfter(error, this.remote.patience.pauses[tries], this.signal);
      }
    }
  }

  /** An address that a server gave. Only a registry on this computer may name one in plain HTTP, and only here. */
  addressIn(text: string | undefined, from: URL): URL {
    if (!text || !URL.canParse(text, from.href)) throw new Error(`${from.host} did not say where to go on`);
    const url = new URL(text, from);
    if (url.protocol === "https:" || (url.protocol === "http:" && [url, this.remote.origin].every(isLoopback)))
      return url;
    throw new Error(`${from.host} points to ${url.host} without HTTPS`);
  }

  /** `authorization` goes to the origin `owner` alone. */
  async #follow(first: URL, request: Request, owner: URL, authorization: string | undefined): Promise<Response> {
    let url = first;
    for (let hops = 0; hops < 10; hops++) {
      const headers = { ...request.headers, ...(authorization && url.origin === owner.origin && { authorization }) };
      const response = await exchange(url, { ...request, headers }, this.remote.patience.silence, this.signal);
      if (![301, 302, 303, 307, 308].includes(response.status)) return response;
      response.discard();
      url = this.addressIn(response.headers.location, url);
    }
    throw new Error(`${first.host} redirects without end`);
  }

  /** It quotes nothing of the answer, which could repeat a token. */
  #refusal({ url, status, headers, discard }: Response): Error {
    discard();
    const { host } = this.remote.origin;
    const said = `${url.host} answered ${status}`;
    if ([408, 429, 500, 502, 503, 504].includes(status)) {
      return new Transient(said, Number(headers["retry-after"]) * 1000 || 0);
    }
    if (status === 405)
      return new Error(`${said}: it does not allow this. Use the registry's own tools, or on GHCR the package's page.`);
    if (status !== 401 && status !== 403) return new Error(said);
    const cure = host === "ghcr.io" ? "Set GITHUB_TOKEN to a token" : `Use \`oras login ${host}\` with an account`;
    return new Error(`${said}. ${cure} that may ${this.access.replaceAll(",", " and ")} ${this.remote.repository}.`);
  }

  async #logIn(challenge: string): Promise<string | undefined> {
    const { origin, repository, env } = this.remote;
    if (!/^bearer /i.test(challenge)) return loginFor(origin, origin, env);
    const field = (name: string) => new RegExp(`\\b${name}="([^"]*)"`, "i").exec(challenge)?.[1];
    const realm = this.addressIn(field("realm"), origin);
    realm.searchParams.set("service", field("service") ?? origin.host);
    realm.searchParams.set("scope", `repository:${repository}:${this.access}`);
    const response = await this.#follow(realm, {}, realm, loginFor(origin, realm, env));
    if (response.status !== 200) throw this.#refusal(response);
    const grant = Schema.decodeUnknownOption(Grant)(String(await whole(response)));
    const bearer = grant._tag === "Some" && (grant.value.token || grant.value.access_token);
    if (!bearer) throw new Error(`${realm.host} gave no token`);
    return `Bearer ${bearer}`;
  }

  /** One try, at a path in the repository or an address. Gives a success, or the registry's own 404 if `orMissing`. */
  async send(where: string | URL, request: Request = {}, orMissing: boolean = false): Promise<Response> {
    const { origin, repository, granted } = this.remote;
    const url = new URL(where, `${origin.origin}/v2/${repository}/`);
    const ask = () => this.#follow(url, request, origin, granted.get(this.access));
    const says = (response: Response, status: number) =>
      response.status === status && response.url.origin === origin.origin;
    let response = await ask();
    if (says(response, 401)) {
      response.discard();
      const authorization = await this.#logIn(response.headers["www-authenticate"] ?? "");
      if (authorization) {
        granted.set(this.access, authorization);
        response = await ask();
      }
    }
    if (response.status < 300 || (orMissing && says(response, 404))) return response;
    throw this.#refusal(response);
  }
}
