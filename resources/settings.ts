// The Settings service: finds and reads the settings file, on this computer or on a host.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { posix, resolve } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { type Host, type HostError, Mistake, messageOf } from "../graph/index.ts";
import { parseHostSettings, parseSettings, type SettingsFile, type SettingsOrigin } from "./settings-file.ts";
import { hostsInHome, settingsInHome } from "./settings-path.ts";

const settingsPath = (home: string): string => posix.join(home, settingsInHome);

/** What is needed of a host to read its settings, which is before its root is known. */
export type SettingsSource = Pick<Host, "name" | "env" | "read">;

export class Settings extends Context.Tag("Settings")<
  Settings,
  {
    /** This computer's file: `--config`, else the usual one. */
    readonly path: string;
    /** This computer's settings. It is a mistake if the file is missing. */
    readonly here: Effect.Effect<SettingsFile, Mistake>;
    /** This computer's settings, or null if there is no `--config` and the usual file is missing. */
    readonly optional: Effect.Effect<SettingsFile | null, Mistake>;
    /** The `[host NAME]` sections of this computer's files, which need no others beside them. */
    readonly hosts: Effect.Effect<SettingsFile["hosts"], Mistake>;
    /** The file that a host keeps in its own home directory, expanded with that host's variables. */
    on(host: SettingsSource): Effect.Effect<SettingsFile, Mistake | HostError>;
  }
>() {}

const parsing = <A>(parse: () => A): Effect.Effect<A, Mistake> =>
  Effect.try({ try: parse, catch: (error) => new Mistake({ message: messageOf(error) }) });

const missing = (file: string): Mistake =>
  new Mistake({
    message: `There is no settings file at ${file}. Create it with a [polaris_pr_test] section that sets work_base and omega_repo; \`omega-pipeline doctor --write-settings\` writes one to fill in.`,
  });

function serviceOf(path: string, { optional, hosts }: Pick<Settings["Type"], "optional" | "hosts">): Settings["Type"] {
  const here = Effect.flatMap(optional, (file) => (file ? Effect.succeed(file) : Effect.fail(missing(path))));
  const known = new Map<string, SettingsFile>();
  const on = (host: SettingsSource): Effect.Effect<SettingsFile, Mistake | HostError> =>
    Effect.gen(function* () {
      if (host.env === process.env) return yield* here;
      const cached = known.get(host.name);
      if (cached) return cached;
      const remotePath = settingsPath(host.env.HOME ?? "/");
      const file = `${host.name}:${remotePath}`;
      const text = yield* host.read(remotePath);
      if (text === null) return yield* missing(file);
      const settings = yield* parsing(() => parseSettings(text, { file, env: host.env }));
      known.set(host.name, settings);
      return settings;
    });
  return { path, here, optional, hosts, on };
}

/** Reads the settings file when it is first needed. `config` is the path given by `--config`, if any. */
export function settingsLayer(config: string | undefined): Layer.Layer<Settings> {
  const path = config === undefined ? settingsPath(homedir()) : resolve(config);
  const read = <A>(file: string, parse: (text: string, origin: SettingsOrigin) => A) =>
    Effect.suspend((): Effect.Effect<A | null, Mistake> => {
      if (!existsSync(file)) return Effect.succeed(null);
      return Effect.try({
        try: () => readFileSync(file, "utf8"),
        catch: (error) => new Mistake({ message: `Cannot read the settings file ${file}: ${messageOf(error)}` }),
      }).pipe(Effect.flatMap((text) => parsing(() => parse(text, { file, env: { ...process.env, HOME: homedir() } }))));
    });
  const insistOnConfig = (mistake: Mistake) =>
    Effect.suspend(() => (config === undefined || existsSync(path) ? Effect.void : mistake));
  const unfound = new Mistake({ message: `There is no settings file at ${path}. Create it, or correct --config.` });
  // Of two sections for one host, the later file's counts.
  const hostFiles = config === undefined ? [path, posix.join(homedir(), hostsInHome)] : [path];
  const hosts = Effect.map(
    Effect.forEach(hostFiles, (file) => read(file, parseHostSettings)),
    (each): SettingsFile["hosts"] => Object.assign({}, ...each),
  );
  const optional = Effect.zipWith(read(path, parseSettings), hosts, (file, all) => file && { ...file, hosts: all });
  const parts = Effect.all({
    optional: Effect.cached(Effect.zipRight(insistOnConfig(missing(path)), optional)),
    hosts: Effect.cached(Effect.zipRight(insistOnConfig(unfound), hosts)),
  });
  return Layer.effect(
    Settings,
    Effect.map(parts, (each) => serviceOf(path, each)),
  );
}

/** Settings that were read elsewhere: a detached command uses those of the computer that started it. */
export const givenSettingsLayer = (settings: SettingsFile | null): Layer.Layer<Settings> =>
  Layer.succeed(
    Settings,
    serviceOf(settings?.file ?? settingsPath("~"), {
      optional: Effect.succeed(settings),
      hosts: Effect.succeed(settings?.hosts ?? {}),
    }),
  );
