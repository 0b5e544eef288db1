// Speaks to the Actions cache service (Twirp, version 2) and to the Azure blobs whose signed addresses it gives out.
import { randomUUID } from "node:crypto";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { sha256 } from "../../graph/index.ts";
import {
  addressIn,
  type Request,
  type Response,
  type RetryPolicy,
  resumable,
  retrying,
  send,
  Transient,
} from "../http.ts";
import { type Bytes, type Content, Digester, inBlocks, inParallel } from "./transfer.ts";

/** Keeps our entries apart from those of actions/cache. */
const version = sha256("omega-pipeline");
const blockBytes = 16 << 20;
const policy: RetryPolicy = { pauses: [500, 3000, 8000, 15_000], timeout: 120_000 };

/** The values of ACTIONS_CACHE_MODE that forbid each kind of access. */
const forbiddingModes = { read: ["none", "write-only"], write: ["none", "read"] };

/** Why this process may not read or write the cache, or undefined if it may. */
export function whyUnavailable(access: "read" | "write"): string | undefined {
  const { env } = process;
  if (!env.ACTIONS_RUNTIME_TOKEN || !(env.ACTIONS_RESULTS_URL || env.ACTIONS_CACHE_URL)) {
    return "actions:// needs ACTIONS_RUNTIME_TOKEN, which GitHub gives to actions but not to `run:` steps. Start this with the omega-pipeline action, or name another store.";
  }
  const server = new URL(env.GITHUB_SERVER_URL || "https://github.com").hostname;
  if (
    !env.ACTIONS_CACHE_SERVICE_V2 ||
    !env.ACTIONS_RESULTS_URL ||
    !/^github\.com$|\.(ghe\.com|localhost)$/.test(server)
  ) {
    return "actions:// needs version 2 of the cache service, which this server lacks. Use oci://.";
  }
  const mode = env.ACTIONS_CACHE_MODE?.trim().toLowerCase() ?? "";
  if (!forbiddingModes[access].includes(mode)) return undefined;
  return `ACTIONS_CACHE_MODE is ${mode}, so this run may not ${access} the Actions cache. Change the job's cache mode, or name another store.`;
}

/** An error with its cure, and without the token or a signed address that the service's words may hold. */
function failure(said: string, Kind: new (message: string) => Error = Error): Error {
  const cause = said.replace(/\?\S+|\n.*/gs, "").replaceAll(process.env.ACTIONS_RUNTIME_TOKEN || "***", "***");
  const cure = /denied|\b40[13]\b/.test(cause) ? "Check what this run may do with the cache." : "Run this again later.";
  return new Kind(`${cause.slice(0, 300).replace(/[.:\s]+$/, "")}. ${cure}`);
}

const text = Schema.optional(Schema.String);

/** The fields of every call's answer, and of a refusal. Twirp may spell them in snake case or camel case. */
const Answer = Schema.parseJson(
  Schema.Struct({
    ok: Schema.optional(Schema.Boolean),
    message: text,
    msg: text,
    matched_key: text,
    matchedKey: text,
    signed_download_url: text,
    signedDownloadUrl: text,
    signed_upload_url: text,
    signedUploadUrl: text,
  }),
);
const answerIn = ({ body }: Response) => Option.getOrUndefined(Schema.decodeUnknownOption(Answer)(`${body}`));

/** Sends a request once, and throws unless it succeeds. */
async function attempt(url: URL, request: Request, signal: AbortSignal): Promise<Response> {
  const response = await send(url, request, policy, signal).catch((error) => {
    throw error instanceof Transient ? failure(error.message, Transient) : error;
  });
  if (response.status < 300) return response;
  const said = `${url.host} answered ${response.status}: ${answerIn(response)?.msg ?? ""}`;
  throw failure(said, [408, 500, 502, 503, 504].includes(response.status) ? Transient : Error);
}

const serviceUrl = (method = ""): URL =>
  new URL(`/twirp/github.actions.results.api.v1.CacheService/${method}`, process.env.ACTIONS_RESULTS_URL);

/** Calls a method of the service. `refused` is the cause to report if it says no and gives no reason. */
async function call(method: string, fields: object, refused: string, signal: AbortSignal) {
  const headers = { authorization: `Bearer ${process.env.ACTIONS_RUNTIME_TOKEN}`, "content-type": "application/json" };
  const request = { method: "POST", headers, body: Buffer.from(JSON.stringify({ ...fields, version })) } as const;
  const answer = answerIn(await retrying(() => attempt(serviceUrl(method), request, signal), policy, signal));
  if (!answer?.ok) throw failure(answer?.message || refused);
  return answer;
}

/** Reads an entry that is known to be listed. */
export async function* download(key: string, signal: AbortSignal): Bytes {
  const unserved = `${key} is in the cache's list, but cannot be downloaded`;
  const found = await call("GetCacheEntryDownloadURL", { key }, unserved, signal);
  if ((found.matched_key ?? found.matchedKey) !== key) throw failure(unserved);
  const blob = addressIn(found.signed_download_url ?? found.signedDownloadUrl, serviceUrl());
  yield* resumable((request) => attempt(blob, request, signal), policy, signal);
}

/** Adds an entry, which nobody can see until all of it has arrived. */
export async function upload(key: string, bytes: Bytes, signal: AbortSignal): Promise<Content> {
  const made = await call("CreateCacheEntry", { key }, "it refused a new entry", signal);
  const blob = addressIn(made.signed_upload_url ?? made.signedUploadUrl, serviceUrl());
  const put = (query: Record<string, string>, body: Buffer) => {
    const url = new URL(`${blob}${blob.search ? "&" : "?"}${new URLSearchParams(query)}`);
    const request = { method: "PUT", headers: { "x-ms-version": "2020-10-02" }, body, direct: true } as const;
    return retrying(() => attempt(url, request, signal), policy, signal);
  };
  const digester = new Digester();
  const blocks = await inParallel(inBlocks(digester.pass(bytes), blockBytes), async (block) => {
    // Azure wants the ids of a blob's blocks in base64, and all of one length.
    const blockid = btoa(randomUUID());
    await put({ comp: "block", blockid }, block);
    return `<Latest>${blockid}</Latest>`;
  });
  const list = `<?xml version="1.0" encoding="utf-8"?><BlockList>${blocks.join("")}</BlockList>`;
  await put({ comp: "blocklist" }, Buffer.from(list));
  await call("FinalizeCacheEntryUpload", { key, size_bytes: `${digester.size}` }, "it did not keep the upload", signal);
  return digester.content;
}
