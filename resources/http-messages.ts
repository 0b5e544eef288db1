// An HTTP request and its answer, as plain data.
import type { IncomingHttpHeaders } from "node:http";
import type { Bytes } from "./stores/transfer.ts";

export interface Request {
  readonly method?: "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly headers?: Readonly<Record<string, string>>;
  /** Only a direct request may give a function, which is called each time that the request is sent. */
  readonly body?: Buffer | (() => Bytes) | undefined;
  /**
   * Calls Node directly, and not @effect/platform, on the paths where that was measured to be slower. Its streams cost
   * about 0.7 s of processor time for each GB downloaded, and loading it adds 20 ms to a registry look-up of 85 ms.
   */
  readonly direct?: boolean;
  /** With `direct`: gives a successful answer's content as `stream`, and not as `body`. */
  readonly streamed?: boolean;
}

export interface Response {
  readonly url: URL;
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** At most 64 MB. Empty if a direct request was refused. */
  readonly body: Buffer;
  readonly stream?: Bytes;
}
