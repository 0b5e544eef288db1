// Tries on a host, for `doctor`, what a first run does there. Each trial has the environment that the real step has.
import * as Effect from "effect/Effect";
import { Failed, type Host, inheritedVariables, quote, type Stop, sh, together } from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import { gitFunctions } from "../../git/scripts.ts";
import { withCime } from "../coupled/shell.ts";
import { omegaUrl, publicUrl } from "../pins/names.ts";
import { cleanLogin, type Polaris } from "../polaris/invoke.ts";

/** A trial gives what it found, or fails with the cause and the cure. */
type Trial<R = never> = Effect.Effect<string, Stop, R>;

export const insist = (holds: boolean, reason: string): Effect.Effect<void, Failed> =>
  holds ? Effect.void : new Failed({ reason });

/** Runs bash with a step's variables and a time limit. Gives null if it succeeds, and else the last line of its output that matches `errorLine`. */
function trouble(host: Host, script: string, seconds: number, errorLine: RegExp = /./) {
  const variables = inheritedVariables.map((name) => `\${${name}:+"${name}=$${name}"}`).join(" ");
  return Effect.map(
    host.exec(`limit=$(command -v timeout)
      \${limit:+"$limit" ${seconds}} env -i ${variables} "$BASH" -c ${quote(script)} </dev/null 2>&1`),
    ({ status, stdout }) => {
      if (status === 0) return null;
      if (status === 124) return `no answer in ${seconds} s`;
      const lines = stdout.match(/\S.*/g) ?? [`status ${status}`];
      return (lines.findLast((line) => errorLine.test(line)) ?? lines.at(-1) ?? "").slice(0, 200).replace(/\.$/, "");
    },
  );
}

/** Omega, the fork, and the submodules that the host's clone knows of. */
export const repositories = (host: Host, fork: string | null): Trial<Settings> =>
  Effect.gen(function* () {
    const { omegaRepo } = yield* (yield* Settings).on(host);
    const { stdout } = yield* host.exec(`${gitFunctions}${sh`repo=${omegaRepo}`}
      submodule_urls "$repo" "$(git -C "$repo" rev-parse --quiet --verify origin/develop || echo HEAD)"`);
    const urls = new Set([omegaUrl, ...(fork ? [publicUrl(fork)] : []), ...(stdout.match(/(?<=\.url=).+/g) ?? [])]);
    const refusalOf = (url: string) =>
      Effect.map(
        trouble(host, sh`GIT_TERMINAL_PROMPT=0 git ls-remote -- ${url} HEAD`, 20, /^fatal: (?!Could not read)/),
        (said) => (said === null ? [] : [`${publicUrl(url)} (${said})`]),
      );
    const [first, ...others] = (yield* Effect.forEach(urls, refusalOf, together)).flat();
    yield* insist(
      first === undefined,
      `Git cannot read ${first}${others.length > 0 ? `, nor ${others.length} more` : ""}. Scripts here have no ssh agent and no proxy variables; if the site needs a proxy, run there: git config --global http.proxy URL`,
    );
    return `Omega and ${urls.size - 1} more can be read`;
  });

/** Polaris builds in a login shell that is given only HOME, and writes paths into its script without quotes. */
export const buildShell = (host: Host): Trial =>
  Effect.gen(function* () {
    yield* insist(
      !/[\s'"$&;()<>|*?`\\]/.test(host.root),
      `Polaris cannot build in ${host.root}. Choose a work_base without spaces or signs that the shell reads.`,
    );
    const login = `module load cmake >/dev/null 2>&1
      [ -n "$USER" ] || { echo "USER is not set"; exit 1; }
      for name in cmake make; do command -v $name || { echo "$name is not on PATH"; exit 1; }; done`;
    const said = yield* trouble(host, `env -i HOME="$HOME" /bin/bash -l -c ${quote(login)}`, 60);
    yield* insist(said === null, `In the login shell where Polaris builds, ${said}. Mend that in your login profile.`);
    return "it has USER, cmake and make";
  });

/** Sources a row's load script, and starts Polaris, which imports all that it needs. */
export const startPolaris = (host: Host, { dir, script, machine, compiler }: Polaris): Effect.Effect<void, Stop> =>
  Effect.gen(function* () {
    const login = sh`source ${script} && PYTHONDONTWRITEBYTECODE=1 polaris --version`;
    const said = yield* trouble(host, `${cleanLogin} ${quote(login)}`, 180, /error/i);
    yield* insist(
      said === null,
      `Polaris does not start after ${script} (${said}). Deploy again in ${dir}: ./deploy.py --machine ${machine} --compiler ${compiler}`,
    );
    const config = yield* host.read(`${dir}/polaris/machines/${machine}.cfg`);
    const database = /^database_root *[=:] *(\/[^\s$]*)\s*$/m.exec(config ?? "")?.[1];
    if (!database) return;
    const { status } = yield* host.exec(sh`[ -r ${database} ] && [ -x ${database} ]`);
    yield* insist(
      status === 0,
      `Polaris's input data, ${database}, cannot be read. Ask to join the group that owns it.`,
    );
  });

export const cimeEnvironment = (host: Host, loadScript: string): Trial =>
  Effect.gen(function* () {
    const said = yield* trouble(host, withCime(loadScript, "/", ["true"]), 180);
    yield* insist(
      said === null,
      `${loadScript} fails (${said}). Correct e3sm_unified, or go without by --coupled none.`,
    );
    return loadScript;
  });
