// The calls of the OCI distribution protocol: manifests, tags and blobs.
import * as Schema from "effect/Schema";
import { sha256 } from "../../graph/index.ts";
import { addressIn, type Request, type Response, resumable, retrying } from "../http.ts";
import type { RegistrySession } from "./registry-session.ts";
import { type Bytes, type Content, Digester, verified } from "./transfer.ts";

export const manifestType = "application/vnd.oci.image.manifest.v1+json";

/** Registries answer 404 for a manifest of a type that was not asked for, which would look like a miss. */
const accept = [
  manifestType,
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
].join(", ");

const Tags = Schema.parseJson(Schema.Struct({ tags: Schema.NullOr(Schema.Array(Schema.String)) }));

export const digestOf = (bytes: Buffer): string => `sha256:${sha256(bytes)}`;

/** One repository of a registry. Each call is tried again after a transient failure. */
export class Registry {
  constructor(private readonly session: RegistrySession) {}

  #retrying<A>(attempt: () => Promise<A>): Promise<A> {
    return retrying(attempt, this.session.remote.policy, this.session.signal);
  }

  /** Null if the registry says that there is no such thing. */
  async #ifExists(where: string | URL, request: Request = {}): Promise<Response | null> {
    const response = await this.#retrying(() => this.session.send(where, request, true));
    return response.status === 404 ? null : response;
  }

  async manifest(tag: string): Promise<Buffer | null> {
    const found = await this.#ifExists(`manifests/${tag}`, { headers: { accept } });
    const digest = found?.headers["docker-content-digest"];
    if (found && digest && digest !== digestOf(found.body)) throw new Error(`the manifest of ${tag} is damaged`);
    return found?.body ?? null;
  }

  async tag(tag: string, body: Buffer): Promise<void> {
    const request = { method: "PUT", headers: { "content-type": manifestType }, body } as const;
    await this.#retrying(() => this.session.send(`manifests/${tag}`, request));
  }

  /** Deletes a manifest, and with it every tag that points to it. */
  async delete(manifest: Buffer): Promise<void> {
    await this.#ifExists(`manifests/${digestOf(manifest)}`, { method: "DELETE" });
  }

  async tags(): Promise<string[]> {
    const tags = new Set<string>();
    for (let page = await this.#ifExists("tags/list?n=1000"); page; ) {
      const parsed = Schema.decodeUnknownOption(Tags)(String(page.body));
      if (parsed._tag === "None") throw new Error("its list of tags cannot be read");
      const known = tags.size;
      for (const tag of parsed.value.tags ?? []) tags.add(tag);
      const next = /<([^>]*)>\s*;\s*rel="?next/.exec(String(page.headers.link))?.[1];
      if (!next || tags.size === known) break;
      page = await this.#ifExists(addressIn(next, page.url));
      if (!page) throw new Error("its list of tags is incomplete");
    }
    return [...tags];
  }

  async has({ digest }: Content): Promise<boolean> {
    return (await this.#ifExists(`blobs/${digest}`, { method: "HEAD" })) !== null;
  }

  /** Streams a blob whose digest need not be known. `open` is called anew for each try. */
  upload(open: () => Bytes): Promise<Content> {
    const next = ({ headers, url }: Response) => addressIn(headers.location, url);
    const headers = { "content-type": "application/octet-stream" };
    return this.#retrying(async () => {
      let digester = new Digester();
      const body = (): Bytes => {
        digester = new Digester();
        return digester.pass(open());
      };
      const begun = await this.session.send("blobs/uploads/", { method: "POST" });
      const end = next(await this.session.send(next(begun), { method: "PATCH", headers, body }));
      end.search += `${end.search ? "&" : ""}digest=${digester.content.digest}`;
      await this.session.send(end, { method: "PUT", headers });
      return digester.content;
    });
  }

  /** Streams a blob, and throws at its end unless the digest is right. */
  download(content: Content, count: (bytes: number) => void): Bytes {
    const { session } = this;
    const get = (request: Request) => session.send(`blobs/${content.digest}`, request);
    return verified(resumable(get, session.remote.policy, session.signal), content, count);
  }
}
