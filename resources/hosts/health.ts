// The checks that `doctor` makes on every host.

import * as Effect from "effect/Effect";
import { type Host, type HostError, pathAfterSetup, sh, sizeText } from "../../graph/index.ts";

/** One thing that `doctor` looked at. A `note` stands in nobody's way; unless it is `ok`, the text ends with the cure. */
export interface Finding {
  readonly check: string;
  readonly state: "ok" | "note" | "problem";
  readonly text: string;
}

/** What the scripts that we run on a host call. */
const programs = "git cat date df du env find ln mkdir mv readlink rm sleep tail".split(" ");

/** Bytes of free space below which work fails, and below which it soon may. */
const [noRoom, littleRoom] = [100 * 2 ** 20, 10 * 2 ** 30];

const missingFrom = (host: Host, names: readonly string[]): Effect.Effect<string[], HostError> =>
  Effect.map(
    host.exec(sh`for name in ${names}; do command -v "$name" >/dev/null || echo "$name"; done`),
    ({ stdout }) => stdout.match(/.+/g) ?? [],
  );

export const checkPrograms = (host: Host): Effect.Effect<Finding, HostError> =>
  Effect.map(missingFrom(host, programs), (missing) =>
    missing.length === 0
      ? { check: "programs", state: "ok", text: "bash, coreutils and git" }
      : {
          check: "programs",
          state: "problem",
          text: `Not on PATH: ${missing.join(", ")}. Install what is missing, or load its module in your login profile.`,
        },
  );

/** Bash that sets `dir` to a directory or, if that has yet to be made, to the nearest one above it. */
export const nearestTo = (path: string): string => sh`dir=${path}; until [ -e "$dir" ]; do dir=$(dirname "$dir"); done`;

export const checkSpace = (host: Host, root: string): Effect.Effect<Finding, HostError> =>
  Effect.map(
    host.exec(`${nearestTo(root)}; [ -d "$dir" ] && [ -w "$dir" ] || exit 9; df -Pk "$dir"`),
    ({ status, stdout }) => {
      const check = "space";
      if (status === 9)
        return {
          check,
          state: "problem",
          text: `Cannot write in ${root}. Correct its permissions, or choose another directory.`,
        };
      const free = Number(/(\d+) +\d+% /.exec(stdout)?.[1]) * 1024;
      if (Number.isNaN(free))
        return { check, state: "note", text: `df does not say what is free in ${root}. Check it by hand.` };
      const text = `${sizeText(free)} free in ${root}`;
      if (free >= littleRoom) return { check, state: "ok", text };
      return {
        check,
        state: free < noRoom ? "problem" : "note",
        text: `Only ${text}. \`omega-pipeline clean\` shows what can go.`,
      };
    },
  );

/** Runs a host's `setup` as a script there would. */
export const checkSetup = (host: Host, setup: string): Effect.Effect<Finding, HostError> =>
  pathAfterSetup(host, { setup, cwd: host.root, env: {}, isDetached: true }).pipe(
    Effect.as<Finding>({ check: "setup", state: "ok", text: setup.trim().replaceAll("\n", "; ") }),
    Effect.catchTag("Failed", ({ reason, detail }) =>
      Effect.succeed<Finding>({
        check: "setup",
        state: "problem",
        text: `${reason.replace("its setup", "It")}${detail ? `: ${detail.replace(/\s+/g, " ").trim()}` : ""}. Correct setup in the pipeline or in your settings.`,
      }),
    ),
  );

/** Asks for a listing, which submits nothing. */
export const checkScheduler = (host: Host): Effect.Effect<Finding, HostError> =>
  Effect.gen(function* () {
    const { scheduler } = host;
    const [check, token] = ["scheduler", "omega-pipeline-doctor"];
    const [program = ""] = scheduler.submitCommand({ script: "job.sh", token, behind: [], variables: [] });
    if ((yield* missingFrom(host, [program])).length > 0) {
      const text = `${program} is not on PATH. Load the scheduler's module in your login profile, or correct the host's scheduler.`;
      return { check, state: "problem", text };
    }
    return (yield* scheduler.find(token)) === undefined
      ? {
          check,
          state: "problem",
          text: "It does not list jobs. See whether the site has an outage, and try again later.",
        }
      : { check, state: "ok", text: "it answers" };
  });
