// Shared by the build, which compiles each chunk ahead of time, and by the entry file, which loads it.
import { readFileSync } from "node:fs";
import { Script } from "node:vm";

/** Bytecode serves only the V8 and the kind of computer that made it. Any other compiles the chunks as it needs them. */
export const bytecodeDir = `${process.platform}-${process.arch}-${process.versions.v8}`;

/**
 * A script whose value is the function of a CommonJS chunk.
 * @param {string} filename
 * @param {Buffer | undefined} [cachedData]
 */
export const scriptOf = (filename, cachedData) =>
  new Script(`(function(module,exports,require,__dirname){${readFileSync(filename, "utf8")}\n})`, {
    filename,
    cachedData,
  });
