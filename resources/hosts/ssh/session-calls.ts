// Calls to a session over ssh, and how those that are made together become one.

import type { Input } from "../../../graph/index.ts";
import type { Reply } from "../session.ts";

/** Runs a script on a host, as `Session.run` does. Rejects only with `Waiting`. */
export type Run = (script: string, input?: Input, functions?: string) => Promise<Reply>;

/** Gathers the calls made at one time into few. */
export function batched<A>(
  limit: number,
  all: (keys: string[]) => Promise<A[]>,
): (key: string) => Promise<A | undefined> {
  let open: { keys: string[]; results: Promise<A[]> } | undefined;
  return (key) => {
    if (!open || open.keys.length === limit) {
      const keys: string[] = [];
      const results = new Promise(setImmediate).then(() => {
        if (open?.keys === keys) open = undefined;
        return all(keys);
      });
      open = { keys, results };
    }
    const index = open.keys.push(key) - 1;
    return open.results.then((results) => results[index]);
  };
}
