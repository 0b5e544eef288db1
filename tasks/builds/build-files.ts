// Reads the files that say what an Omega build was made from.

/** The names of what Polaris leaves in a build directory. */
export const SOURCE_RECORD = "omega_source.txt";
export const CMAKE_CACHE = "CMakeCache.txt";
export const BUILD_LOG = "build_omega.log";

/** What a build was made from. Polaris writes it before CMake starts, so it does not show that the build finished. */
export interface SourceRecord {
  /** The root of the Omega tree. */
  readonly source: string | null;
  readonly hash: string | null;
  readonly describe: string | null;
  /** The tree had uncommitted changes. */
  readonly dirty: boolean;
  /** The build started in an empty directory, so its log has every warning. Null if the record does not say. */
  readonly cleanBuild: boolean | null;
}

export interface CMakeCache {
  readonly machine: string | null;
  readonly compiler: string | null;
  /** `Release` and `Debug` are spelled so, whatever their case in the file. */
  readonly buildType: string | null;
  /** The top of the CMake project: `<tree>/components/omega`. */
  readonly sourceDir: string | null;
  /** The build directory as CMake spelled it, which may differ from ours by a link or a move. */
  readonly buildDir: string | null;
}

/** Reads `omega_source.txt`. A field that is missing or empty is null. */
export function parseSourceRecord(text: string): SourceRecord {
  const field = fields(text, /^(\w+):(.*)/);
  const [hash, describe, clean] = [field("hash"), field("describe"), field("clean_build")];
  return {
    source: field("source"),
    hash,
    describe,
    dirty: [hash, describe].some((name) => name?.endsWith("-dirty")),
    cleanBuild: clean === null ? null : clean === "true",
  };
}

/** Reads `CMakeCache.txt`. An entry that is missing or empty is null. */
export function parseCMakeCache(text: string): CMakeCache {
  const entry = fields(text, /^(\w+)(?::\w*)?=(.*)/);
  const type = entry("OMEGA_BUILD_TYPE") ?? entry("CMAKE_BUILD_TYPE");
  return {
    machine: entry("OMEGA_CIME_MACHINE"),
    compiler: entry("OMEGA_CIME_COMPILER"),
    buildType: ["Release", "Debug"].find((known) => known.toLowerCase() === type?.toLowerCase()) ?? type,
    sourceDir: entry("OmegaOceanModel_SOURCE_DIR") ?? entry("CMAKE_HOME_DIRECTORY"),
    buildDir: entry("CMAKE_CACHEFILE_DIR"),
  };
}

/** Looks names up among the lines that match a pattern of name and value. Comments and indented lines never do. */
function fields(text: string, pattern: RegExp): (name: string) => string | null {
  const values = new Map<string | undefined, string | undefined>();
  for (const line of text.trimStart().split("\n")) {
    const [, name, value] = pattern.exec(line) ?? [];
    values.set(name, value?.trim());
  }
  return (name) => values.get(name) || null;
}
