// Runs Polaris at a pinned commit: from the user's checkout, or from a tree of our own once that has moved on.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type JobEnd, type StepEnd, type Stop, type TaskContext } from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { ownCheckout } from "./deploy.ts";
import { exportedBy } from "./inspect.ts";
import { checkoutMoved, checkUnchanged, type Invocation, invoke, Polaris } from "./invoke.ts";
import { JOB_ID } from "./suite-files.ts";

/** The arguments of a kind that runs Polaris. Which tree serves a commit is no part of a result, so `deploy` is unkeyed. */
export const Pinned = Schema.Struct({
  polaris: Polaris,
  deploy: Schema.optional(Schema.Boolean).annotations({
    description: "If the checkout has moved on, deploy its former commit in a tree under `work_base`",
  }),
});
export type Pinned = typeof Pinned.Type;

/** Our own tree of a checkout's former commit. Fails with `moved` if there is none and none may be deployed. */
const ownTree = (context: TaskContext, { polaris, deploy = false }: Pinned, moved: Failed) =>
  Effect.gen(function* () {
    const { machine, compiler, script, commit } = polaris;
    const mpi = exportedBy((yield* context.host.read(script)) ?? "", "MPI") ?? /([^_]*)\.sh$/.exec(script)?.[1] ?? "";
    const own = yield* ownCheckout(context, { machine, compiler, mpi, former: null }, commit, deploy);
    return own?.polaris ?? (yield* moved);
  });

const hasMoved = (stop: Stop): stop is Failed => stop._tag === "Failed" && stop.code === checkoutMoved;

/** Like `invoke`, and says which tree it was. `call` gives the command for a tree. */
export const invokePinned = (
  context: TaskContext,
  step: string,
  pinned: Pinned,
  call: (polaris: Polaris) => Omit<Invocation, "polaris">,
): Effect.Effect<StepEnd & { readonly polaris: Polaris }, Stop, Settings> => {
  const using = (polaris: Polaris, name: string) =>
    Effect.map(invoke(context, name, { ...call(polaris), polaris }), (end) => ({ ...end, polaris }));
  return Effect.catchIf(using(pinned.polaris, step), hasMoved, (moved) =>
    Effect.flatMap(ownTree(context, pinned, moved), (own) => using(own, `${step}-own`)),
  );
};

/**
 * Submits a job script that loads the tree `used`, and waits for it. Days may have passed since the script was written.
 * If that tree has moved on, the attempt is given up, and the next one writes the script with our own tree.
 */
export const submit = (
  context: TaskContext,
  script: string,
  used: Polaris,
  pinned: Pinned,
): Effect.Effect<JobEnd, Stop, Settings> =>
  Effect.catchIf(
    context.job({ script, idFile: JOB_ID, check: checkUnchanged(context.host, used) }),
    hasMoved,
    (moved) =>
      Effect.flatMap(ownTree(context, pinned, moved), ({ dir }) => {
        const reason = `${used.dir} has moved on since the job was set up, so the job has to be set up again with ${dir}`;
        return new Failed({ reason, isBlameless: true });
      }),
  );
