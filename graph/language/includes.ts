// Reads a pipeline's file and those that it includes.

import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { Mistake, messageOf, type Place } from "../model/errors.ts";
import { isList, isObject, type JsonObject } from "../model/json.ts";
import { limits, many, type Source, textOf } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import { quietly } from "../services/fs.ts";
import { locate, readYaml } from "./source.ts";

/** One file of a pipeline. */
export interface Layer {
  readonly source: Source;
  readonly data: JsonObject;
}

export function layerOf(source: Source): Layer {
  const data = readYaml(source);
  if (isObject(data)) return { source, data };
  const message = "a pipeline is a mapping that starts with version: 1 and has targets.";
  throw locate(source, new Mistake({ message, at: [] }));
}

/**
 * Every file once, each after those that it includes, so that `top` is last. `packaged` has the files that a bare
 * name stands for. Throws a mistake with its line.
 */
export function layersOf(top: Source, packaged: Readonly<Record<string, string>>): Layer[] {
  const layers: Layer[] = [];
  const known = new Set<string>();
  let size = top.text.length;
  const visit = (source: Source, chain: readonly { readonly real: string; readonly file: string }[]): void => {
    const layer = layerOf(source);
    const { include } = layer.data;
    for (const [index, written] of many(include).entries()) {
      const at: Place = isList(include) ? ["include", index] : ["include"];
      const refuse = (message: string) => locate(source, new Mistake({ message, at }));
      if (typeof written !== "string" || written === "" || written.includes("${{"))
        throw refuse("include takes files and packaged pipelines by name, as in [omega, hosts.yaml].");
      const isPackaged = Object.hasOwn(packaged, written);
      const file =
        isPackaged || isAbsolute(written) ? (packaged[written] ?? written) : join(dirname(source.file), written);
      const real = quietly(() => realpathSync(file));
      if (!real || !statSync(real).isFile()) {
        const isBare = !/[./]/.test(written);
        const cure = isBare ? suggest(written, Object.keys(packaged)) : `Give its path from ${dirname(source.file)}/.`;
        throw refuse(
          `${isBare ? `${written} is neither a packaged pipeline nor a file` : `there is no file ${file}`}. ${cure}`,
        );
      }
      const again = chain.findIndex((link) => link.real === real);
      if (again >= 0) {
        const ring = [...chain.slice(again).map((link) => link.file), file];
        throw refuse(`these files include each other: ${ring.join(" -> ")}. Remove one include.`);
      }
      if (known.has(real)) continue;
      known.add(real);
      if (known.size > limits.includes) throw refuse(`over ${limits.includes} files are included. Join some.`);
      size += statSync(real).size;
      if (size > limits.bytes)
        throw refuse(
          `with ${written}, the pipeline is larger than ${limits.bytes / 2 ** 20} MiB. Use for: to repeat targets.`,
        );
      let text: string;
      try {
        text = textOf(readFileSync(real));
      } catch (error) {
        throw refuse(`cannot read ${file}: ${messageOf(error)}.`);
      }
      visit({ file, text }, [...chain, { real, file }]);
    }
    layers.push(layer);
  };
  visit(top, [{ real: quietly(() => realpathSync(top.file)) ?? top.file, file: top.file }]);
  return layers;
}
