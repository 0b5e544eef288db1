// Runs programs in CIME's environment.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Host, quote, type Stop, sh } from "../../../graph/index.ts";
import { Settings } from "../../../resources/settings.ts";
import { cleanLogin } from "../polaris/invoke.ts";

/** E3SM-Unified's directory by host, unless that host's settings have `e3sm_unified`. */
export const Unified = Schema.Record({ key: Schema.String, value: Schema.String });

/** The script that gives CIME its environment on a host. */
export const cimeLoadScript = (host: Host, unified: typeof Unified.Type): Effect.Effect<string, Stop, Settings> =>
  Effect.gen(function* () {
    const { e3smUnified, file } = yield* (yield* Settings).on(host);
    const script = `${e3smUnified ?? unified[host.name] ?? "E3SM-Unified"}/load_latest_cime_env.sh`;
    if (script.startsWith("/") && (yield* host.stat(script))) return script;
    return yield* new Failed({
      reason: `The coupled tests need ${script}. Set e3sm_unified in ${file}, or go without by --coupled none.`,
    });
  });

/** Bash that runs a program with CIME's environment, and none of Polaris's. */
export const withCime = (loadScript: string, dir: string, command: readonly string[]): string =>
  `${cleanLogin} ${quote(sh`source ${loadScript} && cd ${dir} && ${command}`)}`;
