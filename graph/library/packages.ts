// Finds the installed versions of the npm packages that a user's task kind imports, so that they can enter its key.

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { globSync } from "tinyglobby";
import { sha256 } from "../model/json.ts";
import type { KindPackages } from "../model/pipeline.ts";

const optionalTable = <A, I>(value: Schema.Schema<A, I>) =>
  Schema.optional(Schema.Record({ key: Schema.String, value }));

const Manifest = Schema.Struct({
  version: Schema.optional(Schema.String),
  dependencies: optionalTable(Schema.Unknown),
  peerDependencies: optionalTable(Schema.Unknown),
});

/** What npm writes into `node_modules` about the packages there. */
const InstalledLock = Schema.Struct({
  packages: optionalTable(Schema.Struct({ resolved: Schema.optional(Schema.String) })),
});

function readJson<A, I>(path: string, schema: Schema.Schema<A, I>): A | undefined {
  if (!existsSync(path)) return undefined;
  return Option.getOrUndefined(Schema.decodeUnknownOption(Schema.parseJson(schema))(readFileSync(path, "utf8").trim()));
}

/** The package's folder, looked for as Node does: in `node_modules` of `from`, and then of each folder above. */
function installed(name: string, from: string): string | undefined {
  const home = join(from, "node_modules", name);
  if (existsSync(home)) return realpathSync(home);
  return from === dirname(from) ? undefined : installed(name, dirname(from));
}

/** What a version does not tell: the commit of a package from git, or a hash of the code of a linked folder. */
function revisionOf(home: string): string | undefined {
  const at = home.indexOf(`${sep}node_modules${sep}`);
  if (at < 0) {
    const files = globSync("**/*.{js,mjs,cjs}", { cwd: home, ignore: ["**/node_modules"] }).sort();
    return sha256(files.map((file) => `${file} ${sha256(readFileSync(join(home, file), "latin1"))}`).join("\n"));
  }
  const project = home.slice(0, at) || sep;
  const lock = readJson(join(project, "node_modules/.package-lock.json"), InstalledLock);
  return /#([0-9a-f]{40,})$/.exec(lock?.packages?.[relative(project, home)]?.resolved ?? "")?.[1];
}

/** The versions of these packages and of all that they depend on. `from` is the folder of the file that imports one. */
export function packageVersions(imports: readonly { readonly name: string; readonly from: string }[]): KindPackages {
  const versions = new Map<string, Set<string>>();
  const seen = new Set<string>();
  const add = (name: string, from: string): void => {
    // A kind always gets the running command's own copy of the library.
    if (name === "omega-pipeline") return;
    const home = installed(name, from);
    if (home && seen.has(`${name} ${home}`)) return;
    seen.add(`${name} ${home}`);
    const manifest = home ? readJson(join(home, "package.json"), Manifest) : undefined;
    const version = home ? [manifest?.version, revisionOf(home)?.slice(0, 12)].filter(Boolean).join("+") : "";
    versions.set(name, (versions.get(name) ?? new Set<string>()).add(version));
    if (home)
      for (const each of Object.keys({ ...manifest?.dependencies, ...manifest?.peerDependencies })) add(each, home);
  };
  for (const { name, from } of imports) add(name, from);
  return Object.fromEntries([...versions].map(([name, each]) => [name, [...each].sort().join(" ").trim()]));
}
