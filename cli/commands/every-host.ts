// Runs one action on this computer and on all reachable hosts, for `cancel` and `clean`.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import {
  type AttemptStore,
  type HostError,
  Hosts,
  isHere,
  type Mistake,
  openStore,
  type Pipeline,
} from "../../graph/index.ts";

export interface Visit<A> {
  /** Absent for this computer. */
  readonly host: string | undefined;
  readonly result: Either.Either<A, HostError | Mistake>;
}

/** Does something on this computer and on every host that there is a way to, all at once. No failure stops the others. */
export const onEveryHost = <A, R>(
  pipeline: Pipeline,
  act: (store: AttemptStore, host: string | undefined) => Effect.Effect<A, HostError | Mistake, R>,
): Effect.Effect<readonly Visit<A>[], Mistake, Hosts | R> =>
  Effect.gen(function* () {
    const hosts = yield* Hosts;
    const isKnown = (name: string) =>
      Effect.map(hosts.locate(name, pipeline.hosts?.[name] ?? {}), (where) => where !== "unknown");
    const names = yield* Effect.filter(Object.keys(pipeline.hosts ?? {}), isKnown);
    const opened = yield* Effect.forEach(
      [...names, undefined],
      (host) =>
        Effect.map(Effect.either(openStore({ pipeline, hosts, dryRun: true }, host)), (store) => ({ host, store })),
      {
        concurrency: "unbounded",
      },
    );
    // Several names may stand for one directory on this computer.
    const places = opened.map(({ host, store }) =>
      Either.isRight(store) && isHere(store.right.host) ? store.right.state : host,
    );
    const distinct = opened.filter((_, index) => places.indexOf(places[index]) === index);
    return yield* Effect.forEach(
      distinct,
      ({ host, store }) =>
        Effect.map(Effect.either(Effect.flatMap(store, (each) => act(each, host))), (result) => ({ host, result })),
      { concurrency: "unbounded" },
    );
  });

/**
 * The exit status of a command that visited hosts: its `own` result, made worse by any host that it could not visit.
 */
export function statusOfVisits(
  visits: readonly Visit<unknown>[],
  own: { failed?: boolean; waiting?: boolean },
): number {
  const errors = visits.flatMap(({ result }) => (Either.isLeft(result) ? result.left._tag : []));
  if (errors.includes("Mistake")) return 2;
  if (own.failed || errors.includes("Failed")) return 1;
  return own.waiting || errors.length > 0 ? 4 : 0;
}
