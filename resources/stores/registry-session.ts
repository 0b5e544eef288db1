// Sends requests to a container registry, and logs in when it asks.
import * as Schema from "effect/Schema";
import { addressIn, type Request, type Response, type RetryPolicy, send, Transient } from "../http.ts";
import { loginFor } from "./credentials.ts";

/** A repository in a registry, with the settings and logins that all requests to it share. */
export interface RegistryRepository {
  readonly origin: URL;
  readonly repository: string;
  readonly env: NodeJS.ProcessEnv;
  readonly policy: RetryPolicy;
  /** Authorization headers, by the access that they were asked for. */
  readonly granted: Map<Access, string>;
}

export type Access = "pull" | "pull,push" | "pull,push,delete";

const token = Schema.optional(Schema.String.pipe(Schema.pattern(/^[!-~]*$/)));
const Grant = Schema.parseJson(Schema.Struct({ token, access_token: token }));

/** The requests of one operation: logs in when asked to, follows redirects, and turns refusals into errors. */
export class RegistrySession {
  constructor(
    readonly remote: RegistryRepository,
    private readonly access: Access,
    readonly signal: AbortSignal,
  ) {}

  /** `authorization` is left out unless the address is at the origin `owner`. */
  #sendAs(url: URL, request: Request, owner: URL, authorization: string | undefined): Promise<Response> {
    const headers = { ...request.headers, ...(authorization && url.origin === owner.origin && { authorization }) };
    return send(url, { ...request, headers, direct: true }, this.remote.policy, this.signal);
  }

  /** The error for a refused request. It quotes nothing of the answer's body, which could repeat a token. */
  #refusal({ url, status, headers }: Response): Error {
    const { host } = this.remote.origin;
    const said = `${url.host} answered ${status}`;
    if ([408, 429, 500, 502, 503, 504].includes(status)) {
      return new Transient(said, Number(headers["retry-after"]) * 1000 || 0);
    }
    if (status === 405) return new Error(`${said}: it does not allow this. Use the registry's own tools.`);
    if (status !== 401 && status !== 403) return new Error(said);
    const cure = host === "ghcr.io" ? "Set GITHUB_TOKEN to a token" : `Use \`oras login ${host}\` with an account`;
    return new Error(`${said}. ${cure} that may ${this.access.replaceAll(",", " and ")} ${this.remote.repository}.`);
  }

  async #logIn(challenge: string): Promise<string | undefined> {
    const { origin, repository, env } = this.remote;
    if (!/^bearer /i.test(challenge)) return loginFor(origin, origin, env);
    const field = (name: string) => new RegExp(`\\b${name}="([^"]*)"`, "i").exec(challenge)?.[1];
    const realm = addressIn(field("realm"), origin);
    realm.searchParams.set("service", field("service") ?? origin.host);
    realm.searchParams.set("scope", `repository:${repository}:${this.access}`);
    const response = await this.#sendAs(realm, {}, realm, await loginFor(origin, realm, env));
    if (response.status !== 200) throw this.#refusal(response);
    const grant = Schema.decodeUnknownOption(Grant)(String(response.body));
    const bearer = grant._tag === "Some" && (grant.value.token || grant.value.access_token);
    if (!bearer) throw new Error(`${realm.host} gave no token`);
    return `Bearer ${bearer}`;
  }

  /** Sends a request to a path in the repository, or an address. Throws on a refusal, except a 404 with `orMissing`. */
  async send(where: string | URL, request: Request = {}, orMissing: boolean = false): Promise<Response> {
    const { origin, repository, granted } = this.remote;
    const url = new URL(where, `${origin.origin}/v2/${repository}/`);
    const ask = () => this.#sendAs(url, request, origin, granted.get(this.access));
    const says = (response: Response, status: number) =>
      response.status === status && response.url.origin === origin.origin;
    let response = await ask();
    if (says(response, 401)) {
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
