// `warnings` against a plain line-by-line Python script, whole process against whole process.
import assert from "node:assert/strict";
import { appendFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { command, scratch } from "../test/support/command.ts";
import { figure, ratio } from "./support/print.ts";
import { costOf, printCost } from "./support/process.ts";

const cwd = scratch();
const includes = Array.from({ length: 8 }, (_, at) => `-I/omega/externals/library${at}/include`).join(" ");

const compilation = (at: number) => `[ 42%] Building CXX object src/CMakeFiles/OmegaLib.dir/ocn/File${at}.cpp.o
cd /build/src && /usr/bin/mpicxx -DOMEGA_ARCH=SERIAL ${includes} -O3 -Wall -c /omega/src/ocn/File${at}.cpp
`;

const twoWarnings = (at: number) => `In file included from src/ocn/File${at}.cpp:12:
src/ocn/File${at}.h:${at + 1}:9: warning: unused variable 'Spare${at}' [-Wunused-variable]
  ${at + 1} |     int Spare${at} = 0;
      |         ^~~~~
src/ocn/Kernel${at}.cu(31): warning #550-D: variable "Edge" was set but never used
`;

/** Each is nearly 1 MB of what some pattern begins to match. Only the last is a warning, with too long a path. */
const oddLines = ["a:1", " ", "(1", "warning ", "\x1b[", "\x1b]", '"', "é", " [-W", "ld: ", "1:"]
  .map((piece) => piece.repeat(900_000 / Buffer.byteLength(piece)))
  .map((text) => `x${text} warning: odd\n`)
  .join("");

async function race(label: string, block: string, count: number, goal?: { atMost: number }): Promise<void> {
  const log = join(cwd, "build.log");
  const blocks = Math.ceil(200e6 / Buffer.byteLength(block));
  for (let at = 0; at < blocks; at++) appendFileSync(log, block);
  const theirs = await costOf(["/usr/bin/python3", resolve("bench/support/warnings.py"), log], cwd);
  const ours = await costOf([process.execPath, command, "warnings", "--json", "--tree", "/omega", log], cwd);
  rmSync(log);

  const { warnings } = JSON.parse(ours.stdout);
  assert.equal(warnings.length, blocks * count);
  assert.deepEqual(warnings, JSON.parse(theirs.stdout).warnings);
  figure(`${label}: warnings found by both`, warnings.length);
  printCost(`${label}: the script`, theirs);
  printCost(`${label}: the command`, ours, { atMost: 150 });
  ratio(`${label}: the command's time over the script's`, ours.seconds, theirs.seconds, goal);
}

const build = Array.from({ length: 2000 }, (_, at) => compilation(at) + (at % 20 === 0 ? twoWarnings(at) : ""));
await race("a build's 200 MB", build.join(""), 200, { atMost: 0.5 });
await race("200 MB of odd lines", `${oddLines}${"x".repeat(10e6)}\n${twoWarnings(0)}`, 3);
