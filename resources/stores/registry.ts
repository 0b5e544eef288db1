import * as Schema from "effect/Schema";
import { sha256 } from "../../graph/json.ts";
import { pauseAfter, type Request, type Response, whole } from "./http.ts";
import type { Session } from "./registry-session.ts";
import { type Bytes, type Content, Meter, verified } from "./transfer.ts";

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

/** The calls of the OCI distribution protocol. Each is tried again after a transient failure. */
export class Registry {
  constructor(private readonly session: Session) {}

  /** Null if the registry says that there is no such thing. */
  #look(where: string | URL, request: Request = {}): Promise<(Response & { bytes: Buffer }) | null> {
    return this.session.retrying(async () => {
      const response = await this.session.send(where, request, true);
      const bytes = await whole(response);
      return response.status === 404 ? null : { ...response, bytes };
    });
  }

  async #write(where: string | URL, request: Request): Promise<Response> {
    const response = await this.session.send(where, request);
    await whole(response);
    return response;
  }

  async manifest(tag: string): Promise<Buffer | null> {
    const found = await this.#look(`manifests/${tag}`, { headers: { accept } });
    const digest = found?.headers["docker-content-digest"];
    if (found && digest && digest !== digestOf(found.bytes)) throw new Error(`the manifest of ${tag} is damaged`);
    return found?.bytes ?? null;
  }

  async tag(tag: string, body: Buffer): Promise<void> {
    const request = { method: "PUT", headers: { "content-type": manifestType }, body };
    await this.session.retrying(() => this.#write(`manifests/${tag}`, request));
  }

  /** Every tag of the manifest goes with it. */
  async delete(manifest: Buffer): Promise<void> {
    await this.#look(`manifests/${digestOf(manifest)}`, { method: "DELETE" });
  }

  async tags(): Promise<string[]> {
    const tags = new Set<string>();
    for (let page = await this.#look("tags/list?n=1000"); page; ) {
      const parsed = Schema.decodeUnknownOption(Tags)(String(page.bytes));
      if (parsed._tag === "None") throw new Error("its list of tags cannot be read");
      const known = tags.size;
      for (const tag of parsed.value.tags ?? []) tags.add(tag);
      const next = /<([^>]*)>\s*;\s*rel="?next/.exec(String(page.headers.link))?.[1];
      if (!next || tags.size === known) break;
      page = await this.#look(this.session.addressIn(next, page.url));
      if (!page) throw new Error("its list of tags breaks off");
    }
    return [...tags];
  }

  async has({ digest }: Content): Promise<boolean> {
    return (await this.#look(`blobs/${digest}`, { method: "HEAD" })) !== null;
  }

  /** Streams a blob whose digest need not be known. `open` is called anew for each try. */
  upload(open: () => Bytes): Promise<Content> {
    const next = ({ headers, url }: Response) => this.session.addressIn(headers.location, url);
    const headers = { "content-type": "application/octet-stream" };
    return this.session.retrying(async () => {
      let meter = new Meter();
      const body = (): Bytes => {
        meter = new Meter();
        return meter.pass(open());
      };
      const begun = await this.#write("blobs/uploads/", { method: "POST" });
      const end = next(await this.#write(next(begun), { method: "PATCH", headers, body }));
      end.search += `${end.search ? "&" : ""}digest=${meter.content.digest}`;
      await this.#write(end, { method: "PUT", headers });
      return meter.content;
    });
  }

  /** Verified at its end. After a break it goes on from where it was. */
  download(content: Content, count: (bytes: number) => void): Bytes {
    const { session } = this;
    async function* resuming(): Bytes {
      let have = 0;
      for (let tries = 0; have < content.size; tries++) {
        try {
          const headers = have > 0 ? { range: `bytes=${have}-` } : {};
          const response = await session.send(`blobs/${content.digest}`, { headers });
          let at = response.status === 206 ? have : 0;
          for await (const chunk of response.body) {
            at += chunk.length;
            if (at > content.size) throw new Error(`it is damaged: ${content.digest} is longer than it should be`);
            if (at <= have) continue;
            yield chunk.subarray(chunk.length - (at - have));
            have = at;
            if (response.status === 206) tries = 0;
          }
          return;
        } catch (error) {
          await pauseAfter(error, session.remote.patience.pauses[tries], session.signal);
        }
      }
    }
    return verified(resuming(), content, count);
  }
}
