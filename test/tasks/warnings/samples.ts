import { spawnSync } from "node:child_process";
import type { Warning } from "../../../tasks/warnings/forms.ts";
import { WarningParser } from "../../../tasks/warnings/parser.ts";
import { Roots } from "../../../tasks/warnings/roots.ts";

export function parse(...chunks: (string | Uint8Array)[]) {
  const parser = new WarningParser();
  return [...chunks.flatMap((chunk) => parser.push(Buffer.from(chunk))), ...parser.end()];
}

/** Both streams of a script, in the order written. */
export function logOf(script: string, cwd: string) {
  const env = { ...process.env, LC_ALL: "C.UTF-8" };
  return spawnSync("bash", ["-c", `exec 2>&1; ${script}`], { cwd, env, encoding: "utf8" }).stdout;
}

/** Each warning as `path:line flag`, which varies less between versions of a compiler than its message. */
export function outline(warnings: Warning[], tree: string) {
  const roots = new Roots({ trees: [tree], builds: [], project: null });
  return warnings.map((warning) => `${roots.path(warning)}:${warning.line} ${warning.flag}`);
}

const cxx = {
  "src/sea ice.h": "inline bool holds(int Slot, unsigned Count) { return Slot < Count; }\n",
  "src/Floe.cpp": `#include "../src/sea ice.h"
#include <cstdio>
#warning old layout
void drift() {
puts("wind.cfg:3:1: warning: too strong [-Wgale]"); int Spare;
}
`,
};

/** Small programs for the real compilers. Their captured logs are fixtures/warnings/NAME.log, of the tree /src/omega. */
export const samples = [
  {
    name: "gcc",
    program: "g++",
    files: cxx,
    script: `g++ -Wall -Wstrict-prototypes -DA=1 -DA=2 -fdiagnostics-color=always -fdiagnostics-urls=always -c "$PWD/src/Floe.cpp"`,
    expected: [
      "null:null null",
      "null:null null",
      "src/Floe.cpp:3 -Wcpp",
      "src/sea ice.h:1 -Wsign-compare",
      "src/Floe.cpp:5 -Wunused-variable",
    ],
  },
  {
    name: "clang",
    program: "clang",
    files: cxx,
    script: `clang -Wall -Wextra -Wtide -L/opt -DA=1 -DA=2 -O2 -Rpass=.* -fcolor-diagnostics -c "$PWD/src/Floe.cpp"`,
    expected: [
      "null:null -Wunused-command-line-argument",
      "null:null -Wunknown-warning-option",
      "null:null -Wmacro-redefined",
      "src/sea ice.h:1 -Wsign-compare",
      "src/Floe.cpp:3 -W#warnings",
      "src/Floe.cpp:5 -Wunused-variable",
    ],
  },
  {
    name: "gfortran",
    program: "gfortran",
    files: {
      "src/rain.F90": `#define A 1
#define A 2
subroutine rain(n)
  call put(1)
  call put(1.0)
end subroutine
`,
    },
    script: `gfortran -Wall -I/no/such/dir -fallow-argument-mismatch -fdiagnostics-color=always -c "$PWD/src/rain.F90"`,
    expected: [
      "null:null -Wmissing-include-dirs",
      "src/rain.F90:2 null",
      "src/rain.F90:5 null",
      "src/rain.F90:3 -Wunused-dummy-argument",
    ],
  },
  {
    name: "nvcc",
    program: "nvcc",
    files: { "src/Gyre.cu": "__global__ void spin() {\n  int Spare;\n}\n" },
    script: `nvcc -O1 -O2 -Xptxas -maxrregcount=4 -cubin "$PWD/src/Gyre.cu"
      nvcc -Xcudafe --no_display_error_number -ptx "$PWD/src/Gyre.cu"`,
    expected: ["null:null null", "src/Gyre.cu:2 #177-D", "null:null null", "src/Gyre.cu:2 null"],
  },
  {
    name: "ld",
    program: "ld.gold",
    files: { "src/name.c": "#include <stdio.h>\nint main() { return !tmpnam(0); }\n" },
    script: `gcc -c "$PWD/src/name.c" && gcc name.o -Wl,-z,tide && gcc name.o -fuse-ld=gold
      gcc -g -c "$PWD/src/name.c" && gcc name.o`,
    expected: ["null:null null", "name.c:null null", "name.c:null null", "src/name.c:2 null"],
  },
  {
    name: "cmake",
    program: "cmake",
    files: {
      "CMakeLists.txt": `cmake_minimum_required(VERSION 3.10)
project(Tide NONE)
add_subdirectory(src)
message(WARNING "")
set(A "a""b")
message(DEPRECATION "a.cpp:1:1: warning: quoted")
`,
      "src/CMakeLists.txt": 'message(AUTHOR_WARNING "no default")\n',
    },
    script: "cmake -S . -B build -DWITH_TIDES=1",
    expected: [
      "CMakeLists.txt:5 null",
      "src/CMakeLists.txt:1 null",
      "CMakeLists.txt:4 null",
      "CMakeLists.txt:6 null",
      "null:null null",
    ],
  },
];
