// The `doctor` command: checks the settings, this computer and each host.
import { existsSync, writeFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import {
  attempting,
  commandLine,
  creating,
  type Host,
  type HostError,
  Hosts,
  Mistake,
  reasonOf,
  suggest,
  together,
} from "../../graph/index.ts";
import { checkPrograms, checkScheduler, checkSetup, checkSpace, type Finding } from "../../resources/hosts/health.ts";
import { Settings } from "../../resources/settings.ts";
import type { SettingsFile } from "../../resources/settings-file.ts";
import { settingsTemplate } from "../../resources/settings-template.ts";
import type { DoctorPart } from "../../tasks/family.ts";
import { partsOf } from "../../tasks/kinds.ts";
import { indented, table } from "../../tasks/text/plain.ts";
import type { Invocation } from "../boot/invocation.ts";
import { perform } from "../boot/perform.ts";
import { Handover } from "../detach/handover.ts";

interface Section {
  /** Null for this computer. */
  readonly host: string | null;
  readonly findings: readonly Finding[];
}

const stopped = (error: HostError | Mistake, state: Finding["state"] = "problem"): Finding[] => [
  { check: error._tag === "Mistake" ? "settings" : "connection", state, text: reasonOf(error) },
];

const checkNode = (host: Host, { pipeline }: Invocation): Effect.Effect<Finding, HostError> =>
  Effect.map(new Handover(pipeline).nodeOn(host), (node) => ({
    check: "node",
    state: node ? "ok" : "note",
    text:
      node ??
      "Without Node 20.12, --detach stays until the last job is submitted. Run there: micromamba create -y -p ~/.local/omega-pipeline-node -c conda-forge nodejs",
  }));

/** What the user's settings put in place of the pipeline's entry for a host. A mistake in them shows when it is opened. */
const overridesOf = (name: string): Effect.Effect<Finding[], never, Settings> =>
  Effect.gen(function* () {
    const { hosts } = yield* Settings;
    const { file, ...own } = (yield* Effect.orElseSucceed(hosts, () => undefined))?.[name] ?? {};
    const given = Object.entries(own).flatMap(([key, value]) =>
      value ? `${key} = ${value}`.replaceAll("\n", "; ") : [],
    );
    return given.length > 0 ? [{ check: "settings", state: "ok", text: `${given.join(", ")} (from ${file})` }] : [];
  });

/** The settings' hosts that this pipeline lacks while one of its own has none, which is how a misspelt name looks. */
const unusedOverrides = ({ pipeline }: Invocation): Effect.Effect<Finding[], never, Settings> =>
  Effect.gen(function* () {
    const given = yield* Effect.orElseSucceed((yield* Settings).hosts, (): SettingsFile["hosts"] => ({}));
    const unset = Object.keys(pipeline.hosts ?? {}).filter((name) => !given[name]);
    return Object.entries(unset.length > 0 ? given : {})
      .filter(([name]) => !pipeline.hosts?.[name])
      .map(([name, { file }]) => ({
        check: "settings",
        state: "note",
        text: `[host ${name}] in ${file} is not a host of this pipeline. ${suggest(name, unset)}`,
      }));
  });

const examineHost = (name: string, invocation: Invocation, parts: readonly DoctorPart[]) =>
  Effect.gen(function* () {
    const { pipeline, params } = invocation;
    const hosts = yield* Hosts;
    const spec = pipeline.hosts?.[name] ?? {};
    const where = yield* hosts.locate(name, spec);
    const opening = hosts.open(name, spec, pipeline.dir);
    if (where === "unknown" && parts.some(({ hostsAreOptional }) => hostsAreOptional))
      return stopped(yield* Effect.orDie(Effect.flip(opening)), "note");
    const host = yield* opening;
    const { setup } = yield* hosts.settled(name, spec);
    const general = [
      ...(setup ? [checkSetup(host, setup)] : []),
      checkPrograms(host),
      checkSpace(host, host.root),
      checkScheduler(host),
      checkNode(host, invocation),
    ];
    const own = parts.map((part) => part.checkHost(host, params.values));
    const connection: Finding = {
      check: "connection",
      state: "ok",
      text: where === "here" ? "this computer" : "over ssh",
    };
    return [connection, ...(yield* Effect.all([Effect.all(general, together), ...own], together)).flat()];
  }).pipe(Effect.catchAll((error) => Effect.succeed(stopped(error))));

const examineThisComputer = ({ pipeline }: Invocation, parts: readonly DoctorPart[]) =>
  Effect.gen(function* () {
    const host = yield* (yield* Hosts).here(pipeline.dir);
    const own = (yield* Effect.forEach(parts, (part) => part.checkThisComputer(host))).flat();
    if (parts.length === 0) own.push(yield* checkSpace(host, pipeline.state));
    return [yield* checkPrograms(host), ...own];
  }).pipe(Effect.catchAll((error) => Effect.succeed(stopped(error))));

const checkSettings = ({ options, place }: Invocation): Effect.Effect<Finding, HostError | Mistake, Settings> =>
  Effect.gen(function* () {
    const { path, here } = yield* Settings;
    const problem = (text: string): Finding => ({ check: "settings", state: "problem", text });
    if (existsSync(path)) {
      if (options.writeSettings)
        return yield* new Mistake({
          message: `${path} exists, and --write-settings never replaces it. Edit it instead.`,
        });
      return yield* Effect.match(here, {
        onSuccess: (): Finding => ({ check: "settings", state: "ok", text: path }),
        onFailure: ({ message }) => problem(message),
      });
    }
    if (options.writeSettings) {
      yield* attempting(() => creating(path, () => writeFileSync(path, settingsTemplate, { flag: "wx" })));
      return problem(`Wrote ${path}. Fill it in, and run doctor again.`);
    }
    const command = commandLine(["omega-pipeline", "doctor", ...place, "--write-settings"]);
    return problem(`There is no ${path}. \`${command}\` writes this one to fill in:\n\n${indented(settingsTemplate)}`);
  });

const examine = (invocation: Invocation, parts: readonly DoctorPart[]) =>
  Effect.gen(function* () {
    const { pipeline, options } = invocation;
    const settings = parts.length > 0 || options.writeSettings ? [yield* checkSettings(invocation)] : [];
    // With bad settings, every other check would only fail for the same reason.
    if (settings[0]?.state === "problem") return [{ host: null, findings: settings }];
    const others = Effect.forEach(
      Object.keys(pipeline.hosts ?? {}),
      (host) =>
        Effect.zipWith(overridesOf(host), examineHost(host, invocation, parts), (own, findings) => ({
          host,
          findings: [...own, ...findings],
        })),
      together,
    );
    const [findings, sections] = yield* Effect.all([examineThisComputer(invocation, parts), others], together);
    return [{ host: null, findings: [...settings, ...(yield* unusedOverrides(invocation)), ...findings] }, ...sections];
  });

export async function doctorCommand(invocation: Invocation): Promise<number> {
  const parts = await partsOf("doctor", invocation.pipeline);
  const sections: readonly Section[] | undefined = (await perform(invocation, examine(invocation, parts)))?.value;
  if (!sections) return 130;
  const checks = sections.flatMap(({ host, findings }) => findings.map((finding) => ({ host, ...finding })));
  const problems = checks.filter(({ state }) => state === "problem").length;
  const texts = sections.map(({ host, findings }) => {
    const lines = table(findings.map(({ state, check, text }) => [state, check, text]));
    return `${host ?? "this computer"}\n${indented(lines, "  ")}\n\n`;
  });
  const closing =
    problems === 0 ? "No problems were found." : `${problems} problem${problems === 1 ? "" : "s"} to fix.`;
  const { json } = invocation.options;
  (json ? process.stderr : process.stdout).write(`${texts.join("")}${closing}\n`);
  if (json) process.stdout.write(`${JSON.stringify({ checks, problems })}\n`);
  return problems === 0 ? 0 : 1;
}
