// Reads which compilers and MPI libraries a Polaris commit supports on a machine.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { Failed, type Mistake, messageOf } from "../../../graph/index.ts";
import type { Git } from "../../../resources/git.ts";
import { parseIni } from "../../../resources/ini.ts";
import type { Settings } from "../../../resources/settings.ts";
import { fetchFromAny, polarisClone, settingsHere } from "./clones.ts";
import { ManifestRow } from "./manifest.ts";
import { polarisUrls, short } from "./names.ts";

/** The row MACHINE/COMPILER, with the MPI library that a Polaris commit deploys for it; null if there is none. */
export const supportedRow = (
  commit: string,
  id: string,
): Effect.Effect<ManifestRow | null, Failed | Mistake, Git | Settings> =>
  Effect.gen(function* () {
    const [, machine, compiler] = /^(\w[\w-]*)\/(\w[\w-]*)$/.exec(id) ?? [];
    if (!machine || !compiler) return null;
    const settings = yield* settingsHere;
    const clone = yield* polarisClone(settings);
    yield* fetchFromAny(clone, polarisUrls(settings.polarisFork), commit);
    const path = `polaris/machines/${machine}.cfg`;
    const file = yield* clone.entry(commit, path);
    if (file?.type !== "blob") return null;
    const text = yield* clone.text(["cat-file", "blob", file.id]);
    const sections = yield* Effect.try({
      try: () => parseIni(text, { verbatim: true }),
      catch: (error) => new Failed({ reason: `Cannot read ${path} of Polaris ${short(commit)}: ${messageOf(error)}` }),
    });
    const options = sections.find(({ name }) => name === "deploy")?.entries;
    const mpi = options?.find(({ key }) => key === `mpi_${compiler.replaceAll("-", "_")}`)?.value;
    return Option.getOrNull(Schema.decodeUnknownOption(ManifestRow)({ machine, compiler, mpi }));
  });
