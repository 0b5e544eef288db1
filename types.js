// Writes the library's type declarations into dist/types/, or below the directory given as an argument. Only a package
// needs them, so build.js does not. Effect's own are copied in, since the package installs nothing beside itself.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";

const root = import.meta.dirname;
const outdir = resolve(root, process.argv[2] ?? "dist", "types");
const modules = join(root, "node_modules");
const emitted = mkdtempSync(join(tmpdir(), "omega-pipeline-types-"));

/** Where the declarations of each package lie, and so of ours. */
const homes = {
  effect: join(modules, "effect/dist/dts"),
  "fast-check": join(modules, "fast-check/lib/types"),
  "@standard-schema/spec": join(modules, "@standard-schema/spec/dist"),
  "pure-rand": join(modules, "pure-rand/lib/types"),
  graph: emitted,
};

/** The package and the file within it that an import names. */
function find(specifier, [importer, from]) {
  const declared = (path) => `${path.replace(/\.[jt]s$/, "")}.d.ts`;
  if (specifier.startsWith(".")) return [importer, declared(join(dirname(from), specifier))];
  const name = Object.keys(homes).find((each) => `${specifier}/`.startsWith(`${each}/`));
  if (!name) throw new Error(`The library's types import ${specifier} in ${from}, which a user may not have.`);
  const main = existsSync(join(homes[name], "index.d.ts")) ? "index" : name;
  return [name, declared(specifier.slice(name.length + 1) || main)];
}

const copied = new Set();
function copy([name, file]) {
  const to = join(outdir, name, file);
  if (copied.has(to)) return to;
  copied.add(to);
  const imports = /\/\*[\s\S]*?\*\/|(\bfrom |\bimport\(|^import |^declare module )["']([^"']+)["']/gm;
  const text = readFileSync(join(homes[name], file), "utf8").replace(imports, (comment, before, specifier) => {
    if (!specifier) return comment;
    const path = relative(dirname(to), copy(find(specifier, [name, file])));
    return `${before}"./${path.replace(/\.d\.ts$/, ".js")}"`;
  });
  mkdirSync(dirname(to), { recursive: true });
  // A user need not have Node's own declarations, and a Buffer is a Uint8Array.
  const portable = name === "graph" ? text.replace(/\bBuffer\b/g, "Uint8Array") : text;
  writeFileSync(to, portable.replace(/^\/\/# sourceMappingURL=.*/m, ""));
  return to;
}

try {
  const compilerOptions = {
    ...{ noEmit: false, declaration: true, emitDeclarationOnly: true, noCheck: true },
    ...{ rootDir: join(root, "graph"), outDir: emitted, typeRoots: [join(modules, "@types")] },
  };
  const files = [join(root, "graph/library/index.ts")];
  const config = { extends: join(root, "tsconfig.json"), compilerOptions, files, include: [] };
  writeFileSync(join(emitted, "tsconfig.json"), JSON.stringify(config));
  execFileSync(join(modules, ".bin/tsc"), ["-p", emitted], { stdio: "inherit" });
  rmSync(outdir, { recursive: true, force: true });
  copy(["graph", "library/index.d.ts"]);
  writeFileSync(join(outdir, "package.json"), '{"type":"module"}');
  for (const name of Object.keys(homes).filter((each) => each !== "graph" && existsSync(join(outdir, each))))
    writeFileSync(join(outdir, name, "LICENSE"), readFileSync(join(modules, name, "LICENSE")));
} finally {
  rmSync(emitted, { recursive: true });
}
