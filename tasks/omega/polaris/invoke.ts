// Runs Polaris's commands and judges its jobs, refusing a checkout that has changed.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Host, type JobEnd, type StepEnd, type Stop, sh, type TaskContext } from "../../../graph/index.ts";
import { blamesMachine, lastLines, machineFault, tailOf } from "../../builds/logs.ts";
import { Commit } from "../pins/manifest.ts";
import { short } from "../pins/names.ts";

/** A checked Polaris checkout, deployed for one row. */
export const Polaris = Schema.Struct({
  dir: Schema.String,
  commit: Commit,
  /** The row's load script. */
  script: Schema.String,
  machine: Schema.String,
  /** The compiler, as this checkout calls it. */
  compiler: Schema.String,
});
export type Polaris = typeof Polaris.Type;

/**
 * The `code` of a failure of the software under test, which a report tells of. Any other failure lies with the
 * tester's machine, and gives no verdict.
 */
export const testFailure = "test";

/** The `code` of a job that left the queue without its results. */
export const jobUnfinished = "unfinished";

/** Bash that prints a checkout's uncommitted changes. Submodules do not count, since nothing is built from them. */
export const changesIn = (dir: string): string =>
  sh`git -C ${dir} --no-optional-locks status --porcelain --untracked-files=no --ignore-submodules=all`;

/** Bash that runs its next word in a login shell, which inherits no module and no variable that could alter a build. */
export const cleanLogin: string = 'env -i HOME="$HOME" USER="$USER" LOGNAME="$USER" TERM=dumb /bin/bash -l -c';

// Polaris itself exits with 0, 1 or 2.
const [MOVED, DIRTY, UNLOADED] = [91, 92, 93];

const guard = ({ dir, commit }: Polaris): string => `
[ "$(${sh`git -C ${dir} rev-parse HEAD`})" = ${commit} ] || exit ${MOVED}
[ -z "$(${changesIn(dir)})" ] || exit ${DIRTY}`;

/** The `code` of a refusal that another tree at the same commit would cure. */
export const checkoutMoved = "moved";

function refusal(status: number, { dir, commit, script, machine, compiler }: Polaris) {
  const reason = {
    [MOVED]: `The Polaris checkout ${dir} has moved from ${short(commit)}. Add --deploy-polaris to go on with that commit in a tree of its own, or test with the new one by --rerun checkout, which redoes the builds and jobs.`,
    [DIRTY]: `The Polaris checkout ${dir} has uncommitted changes. Undo or stash them.`,
    [UNLOADED]: `The load script ${script} failed. Deploy again in ${dir}: ./deploy.py --machine ${machine} --compiler ${compiler}`,
  }[status];
  return reason && { reason, ...(status === MOVED && { code: checkoutMoved }) };
}

export interface Invocation {
  readonly polaris: Polaris;
  readonly command: readonly string[];
  /** By default the checkout's root, from which Polaris records its commit. */
  readonly cwd?: string;
  readonly shows?: string;
  /** Files of an earlier run that must not be taken for this one's. */
  readonly stale?: readonly string[];
}

/** Runs a command of Polaris as a step, in a clean login shell. Refuses a checkout that is no longer as checked. */
export const invoke = (
  context: TaskContext,
  step: string,
  { polaris, command, cwd = polaris.dir, stale = [], shows }: Invocation,
): Effect.Effect<StepEnd, Stop> =>
  Effect.gen(function* () {
    const login = `${sh`source ${polaris.script}`} || exit ${UNLOADED}; ${sh`cd ${cwd} && ${command}`}`;
    const end = yield* context.step(step, {
      script: `${guard(polaris)}
        ${sh`rm -f -- ${stale}`}
        ${cleanLogin} "$LOGIN"`,
      env: { LOGIN: login },
      shows,
    });
    const refused = refusal(end.status, polaris);
    if (!refused) return end;
    return yield* new Failed({ ...refused, log: end.log, detail: yield* lastLines(context.host, end.log) });
  });

/** The failure of a command of Polaris, with the end of its traceback. */
export const crashed = ({ host }: TaskContext, what: string, { status, log }: StepEnd): Effect.Effect<never, Stop> =>
  Effect.gen(function* () {
    const [reason, detail] = [`Polaris could not ${what}.`, yield* lastLines(host, log)];
    if (status > 128) return yield* new Failed({ reason: `${reason} It was killed; make it again.`, detail, log });
    const traceback = (yield* tailOf(host, log, 16_384)).split("Traceback (most recent call last)").at(-1) ?? "";
    return yield* blamesMachine(traceback)
      ? new Failed({ reason: `${reason} ${machineFault(host)}`, detail, log })
      : new Failed({ code: testFailure, reason, detail, log });
  });

/** Fails if a checkout is no longer as it was checked. */
export const checkUnchanged = (host: Host, polaris: Polaris): Effect.Effect<void, Stop> =>
  Effect.flatMap(
    Effect.suspend(() => host.exec(guard(polaris))),
    ({ status }) => {
      const refused = refusal(status, polaris);
      return refused ? new Failed(refused) : Effect.void;
    },
  );

export const howItEnded = ({ id, killed }: JobEnd): string =>
  `Job ${id} ${killed ? `was killed (${killed})` : "ended"}`;

/** The failure of a job that has left the queue without its results, with the end of its logs. */
export const unfinished = (
  { host, dir }: TaskContext,
  job: JobEnd,
  { got, cutShort }: { readonly got: string; readonly cutShort: boolean },
): Effect.Effect<never, Stop> =>
  Effect.gen(function* () {
    // Under PBS, tracebacks go to a second file.
    const names = yield* host.list(dir, 1);
    const logs = ["o", "e"]
      .flatMap((stream) => names.find((file) => file.endsWith(`.${stream}${job.id.split(".")[0]}`)) ?? [])
      .map((name) => `${dir}/${name}`);
    const ends = yield* Effect.forEach(logs, (log) => lastLines(host, log));
    return yield* new Failed({
      code: jobUnfinished,
      reason: `${howItEnded(job)} ${got}.`,
      cutShort,
      transient: (cutShort || job.killed !== undefined) && !job.ranOut,
      log: logs.findLast((_, index) => ends[index]) ?? logs[0],
      detail: ends.filter(Boolean).join("\n") || undefined,
    });
  });

/** Fails if the reflog shows the checkout at another commit while a job ran, between two times in seconds. */
export const checkCheckoutUnmoved = (
  { host }: TaskContext,
  polaris: Polaris,
  from: number,
  to: number,
): Effect.Effect<void, Stop> =>
  Effect.flatMap(
    host.exec(sh`git -C ${polaris.dir} reflog -n 500 --date=unix --format='%gd %H' HEAD`),
    ({ stdout }) => {
      const moves = [...stdout.matchAll(/\{(\d+)\} (\w+)/g)].map(([, time, commit]) => ({
        time: Number(time),
        commit,
      }));
      const during = moves.filter(({ time }) => time >= from && time <= to);
      const other = [...during, moves.find(({ time }) => time < from)].find(
        (move) => move && move.commit !== polaris.commit,
      );
      if (!other) return Effect.void;
      return new Failed({
        reason: `The Polaris checkout ${polaris.dir} was at ${other.commit?.slice(0, 10)} while the job ran, not at ${short(polaris.commit)}. Run it again with --deploy-polaris, which gives that commit a tree of its own, or test with the new one by --rerun checkout.`,
      });
    },
  );
