import { Readable } from "node:stream";
import { BlockBlobClient } from "@azure/storage-blob";
import { messageOf } from "../../graph/errors.ts";
import { sha256 } from "../../graph/json.ts";
// `restoreCache` and `saveCache` turn every error into a miss or a success, and let an archive write anywhere.
// The client beneath them throws, but the package does not export it.
import * as config from "../../node_modules/@actions/cache/lib/internal/config.js";
import { internalCacheTwirpClient } from "../../node_modules/@actions/cache/lib/internal/shared/cacheTwirpClient.js";
import { type Bytes, type Content, Meter } from "./transfer.ts";

/** Keeps our entries apart from those of actions/cache. */
const version = sha256("omega-pipeline");
const blockBytes = 16 << 20;
const blocksAtOnce = 4;

/** Why this process may not use the cache in that way, if it may not. */
export function obstacleTo(way: "read" | "write"): string | undefined {
  const mode = config.getCacheMode();
  if (!process.env.ACTIONS_RUNTIME_TOKEN || !config.getCacheServiceURL()) {
    return "actions:// needs ACTIONS_RUNTIME_TOKEN, which GitHub gives to actions but not to `run:` steps. Start this with the omega-pipeline action, or name another store.";
  }
  if (config.getCacheServiceVersion() !== "v2") {
    return "actions:// needs version 2 of the cache service, which this server lacks. Use oci://.";
  }
  if ((way === "read" ? config.isCacheReadable : config.isCacheWritable)(mode)) return undefined;
  return `ACTIONS_CACHE_MODE is ${mode}, so this run may not ${way} the Actions cache. Change the job's cache mode, or name another store.`;
}

/** Throws any error of the service or the blob host anew, with its cure and without the token or a signed URL. */
function explain(error: unknown): never {
  const status = (error as { statusCode?: number }).statusCode;
  const cause = `${status ?? ""} ${messageOf(error).split("\n")[0]}`
    .replace(/\?\S+/g, "")
    .replaceAll(process.env.ACTIONS_RUNTIME_TOKEN || "***", "***");
  const cure = /denied|\b40[13]\b/.test(cause) ? "Check what this run may do with the cache." : "Run this again later.";
  throw new Error(`${cause.trim().slice(0, 300).replace(/\.$/, "")}. ${cure}`);
}

const blobAt = (url: string): BlockBlobClient =>
  new BlockBlobClient(url, undefined, { retryOptions: { retryDelayInMs: 500 } });

/** Reads an entry that is known to be listed. */
export async function* download(key: string, abortSignal: AbortSignal): Bytes {
  try {
    const found = await internalCacheTwirpClient().GetCacheEntryDownloadURL({ key, restoreKeys: [], version });
    if (!found.ok || found.matchedKey !== key) throw new Error(`${key} is listed but not served`);
    const got = await blobAt(found.signedDownloadUrl).download(0, undefined, { abortSignal, maxRetryRequests: 3 });
    yield* got.readableStreamBody as Bytes;
  } catch (error) {
    explain(error);
  }
}

/** Adds an entry, which nobody can see until all of it has arrived. */
export async function upload(key: string, bytes: Bytes, abortSignal: AbortSignal): Promise<Content> {
  const client = internalCacheTwirpClient();
  const meter = new Meter();
  const stream = Readable.from(meter.pass(bytes), { objectMode: false });
  try {
    const made = await client.CreateCacheEntry({ key, version });
    if (!made.ok) throw new Error(made.message || "it refused a new entry");
    await blobAt(made.signedUploadUrl).uploadStream(stream, blockBytes, blocksAtOnce, { abortSignal });
    abortSignal.throwIfAborted();
    const done = await client.FinalizeCacheEntryUpload({ key, version, sizeBytes: `${meter.content.size}` });
    if (!done.ok) throw new Error(done.message || "it did not keep the upload");
    return meter.content;
  } catch (error) {
    if (stream.errored) throw error;
    return explain(error);
  } finally {
    stream.destroy();
  }
}
