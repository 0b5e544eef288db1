// The Stores service: opens a store by its URL.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Mistake, type Store, Stores } from "../../graph/index.ts";
import { withoutCredentials } from "../credentials.ts";

/** The stores by URL scheme. Each is loaded when it is first named, and throws on an address that it cannot use. */
const openers: Readonly<Record<string, () => Promise<(url: string) => Store>>> = {
  actions: async () => (await import("./actions.ts")).actionsStore,
  file: async () => (await import("./directory.ts")).directoryStore,
  oci: async () => (await import("./oci.ts")).ociStore,
};

export const storesLayer: Layer.Layer<Stores> = Layer.succeed(Stores, {
  open: (url) =>
    Effect.tryPromise({
      try: async () => {
        const opener = openers[/^(\w+):\/\//.exec(url)?.[1] ?? ""];
        if (opener) return (await opener())(url);
        throw new Error(`${url} is not a store. Write file:///DIRECTORY, oci://REGISTRY/REPOSITORY or actions://.`);
      },
      catch: (error) => new Mistake({ message: withoutCredentials((error as Error).message) }),
    }),
});
