// Reads a user's task kind and what it imports, without running them.

import { readFileSync, statSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, relative, resolve } from "node:path";
import { parse } from "acorn";
import { Mistake, messageOf } from "../model/errors.ts";
import { type KindPackages, type KindSources, limits, textOf } from "../model/pipeline.ts";
import { packageVersions } from "./packages.ts";

interface SyntaxNode {
  readonly source?: { readonly value?: unknown; readonly loc?: { readonly start: { readonly line: number } } } | null;
}

/** Each `import`, `export … from` and `import()` that names its module by a literal. */
function importsIn(node: unknown): { path: string; line: number | undefined }[] {
  if (typeof node !== "object" || node === null) return [];
  const { value, loc } = (node as SyntaxNode).source ?? {};
  if (typeof value === "string") return [{ path: value, line: loc?.start.line }];
  return Object.values(node).flatMap(importsIn);
}

function syntaxOf(name: string, text: string): unknown {
  try {
    if (name.endsWith(".json")) return void JSON.parse(text);
    return parse(text, { ecmaVersion: "latest", sourceType: "module", locations: true });
  } catch (error) {
    const { loc } = error as { loc?: { line: number; column: number } };
    const place = loc ? `${name}:${loc.line}:${loc.column + 1}` : name;
    throw new Mistake({ message: `${place}: syntax error: ${messageOf(error).replace(/ \(\d+:\d+\)$/, "")}.` });
  }
}

/** The kind's files and packages. Throws a mistake that names the file and the line. */
export function readSources(dir: string, uses: string): { sources: KindSources; packages: KindPackages } {
  const imported: { name: string; from: string }[] = [];
  const sources: Record<string, string> = {};
  let bytes = 0;
  const add = (path: string, importer: string) => {
    const name = relative(dir, path);
    if (Object.hasOwn(sources, name)) return;
    const refuse = (fault: string) => new Mistake({ message: `${importer}${name} ${fault}` });
    if (!(importer ? /\.(m?js|json)$/ : /\.m?js$/).test(name))
      throw refuse(`is not a JavaScript module. Name a file that ends in .mjs${importer && " or .json"}.`);
    try {
      bytes += statSync(path).size;
      if (bytes <= limits.bytes) sources[name] = textOf(readFileSync(path));
    } catch (error) {
      const isMissing = (error as { code?: string }).code === "ENOENT";
      throw refuse(
        isMissing ? `does not exist in ${dir}. Create it, or correct the path.` : `cannot be read: ${messageOf(error)}`,
      );
    }
    const text = sources[name];
    if (text === undefined)
      throw refuse(
        `takes the kind's files past ${limits.bytes / 2 ** 20} MiB. Put data under inputs, and read it in run.`,
      );
    const from = dirname(path);
    for (const { path, line } of importsIn(syntaxOf(name, text))) {
      const [packageName] = /^(@[^/]+\/)?[^/:#]+(?=\/|$)/.exec(path) ?? [];
      if (/^\.{0,2}\//.test(path)) add(resolve(from, path), `${name}:${line}: `);
      else if (packageName && !isBuiltin(path)) imported.push({ name: packageName, from });
    }
  };
  add(resolve(dir, uses), "");
  return { sources, packages: packageVersions(imported) };
}
