#!/usr/bin/env node
// The command's entry file. It loads the chunks with the bytecode that the build made for them, which Node 20's own
// loaders cannot do.
import { existsSync, readFileSync } from "node:fs";
import { bytecodeDir, scriptOf } from "./bytecode.js";
import type * as Main from "./main.ts";

const chunks = `${import.meta.dirname}/chunks`;
const loaded = new Map<string, { exports: unknown }>();

function load(name: string): unknown {
  if (!name.startsWith("./")) return require(name);
  const known = loaded.get(name);
  if (known) return known.exports;
  const bytecode = `${chunks}/${bytecodeDir}/${name}`;
  const script = scriptOf(`${chunks}/${name}`, existsSync(bytecode) ? readFileSync(bytecode) : undefined);
  const module = { exports: {} };
  loaded.set(name, module);
  script.runInThisContext()(module, module.exports, load, chunks);
  return module.exports;
}

const flags = [
  // V8 lets its heap grow to four times what is in use, which is too much for a shared login node.
  "--heap-growing-percent=30",
  // Node 20 has only a slow optimizer, which would take more from the scripts' cores than it gives back.
  ...(process.versions.node.startsWith("20.") ? ["--interrupt-budget=1500000"] : []),
];
// The flags are set late, since bytecode that was made under other flags no longer loads.
setTimeout(() => require("node:v8").setFlagsFromString(flags.join(" ")), 400).unref();

// A reader that has seen enough, such as head, must not end the work.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

// Node ends with status 0 when nothing is left that could settle a promise, and that must not pass for success.
function abandoned(): void {
  process.stderr.write(
    "error: the command stopped with work unfinished. This is a fault in omega-pipeline; please report it.\n",
  );
  process.exitCode = 1;
}

process.once("beforeExit", abandoned);
void (load("./main.js") as typeof Main).main(process.argv.slice(2)).finally(() => process.off("beforeExit", abandoned));
