import { readFileSync } from "node:fs";
import * as fc from "effect/FastCheck";
import { expect, test } from "vitest";
import { LONGEST_LINE } from "../../../tasks/warnings/lines.ts";
import { outline, parse, samples } from "./samples.ts";

const captured = (name: string) =>
  readFileSync(new URL(`../../../fixtures/warnings/${name}.log`, import.meta.url), "utf8");
const brief = (...log: (string | Uint8Array)[]) =>
  parse(...log).map(({ path, line, flag, message }) => `${path}|${line}|${flag}|${message}`);

test.for(samples)("reads a captured log of $name", ({ name, expected }) => {
  expect(outline(parse(captured(name)), "/src/omega")).toEqual(expected);
});

const forms = [
  ["/t/a b.cpp:9:2: warning: index [3] is odd [-Wodd=]", "/t/a b.cpp|9|-Wodd=|index [3] is odd"],
  ["/t/10:30/a.cpp:9: warning: range [-1, 3]", "/t/10:30/a.cpp|9|null|range [-1, 3]"],
  ["a.cpp:9:2: warning: bad cast [-fpermissive]", "a.cpp|9|-fpermissive|bad cast"],
  ["a.cpp:9:2: warning: b.c:1: warning: nested", "a.cpp|9|null|b.c:1: warning: nested"],
  ["/t/make/git.cpp:1:1: warning: odd", "/t/make/git.cpp|1|null|odd"],
  ["a.cpp: warning: no line", "a.cpp|null|null|no line"],
  ["a.s:2: Warning: value truncated", "a.s|2|null|value truncated"],
  ["clang++-17: warning: odd [-Wdeprecated]", "null|null|-Wdeprecated|odd"],
  ["warning: kernel mix spilled around 20", "null|null|null|kernel mix spilled around 20"],
  ["warning: <unknown>:0:0: loop not unrolled", "null|null|null|loop not unrolled"],
  ["warning: /t/a.cpp:9:2: too big", "/t/a.cpp|9|null|too big"],
  ["warning: Linking two modules of different layouts", "null|null|null|Linking two modules of different layouts"],
  ["warning: stack frame size (900) exceeds limit", "null|null|null|stack frame size (900) exceeds limit"],
  ["LLVM gold plugin warning: odd", "null|null|null|odd"],
  ["/t (copy)/a.cu(31): warning #550-D: set [x]", "/t (copy)/a.cu|31|#550-D|set [x]"],
  ["ptxas /tmp/a.ptx, line 49; warning : Double precision", "null|null|null|Double precision"],
  ["nvcc_wrapper - *warning* two standards", "null|null|null|two standards"],
  ["ifort: command line remark #10148: not supported", "null|null|#10148|not supported"],
  ["remark #11074: Inlining inhibited", "null|null|#11074|Inlining inhibited"],
  ["a.F90(8): (col. 3) remark: LOOP WAS VECTORIZED", "a.F90|8|null|LOOP WAS VECTORIZED"],
  ["a.cpp(8) (col. 3): warning #13379: not vectorized", "a.cpp|8|#13379|not vectorized"],
  ["a.F90(5): #warning: macro redefined: A", "a.F90|5|null|macro redefined: A"],
  ["a.F90:4:11-15:\n\n    4 | x\n      | 1\nWarning: Odd kind [-Wconversion]", "a.F90|4|-Wconversion|Odd kind"],
  ["a.F90:4:11: Warning: Odd kind", "a.F90|4|null|Odd kind"],
  ["gfortran: warning: input unused", "null|null|null|input unused"],
  [
    "ftn-72 ftn: WARNING MELT, File = a b.F90, Line = 9, Column = 7\n[ 4%] Building\n  Unset.",
    "a b.F90|9|ftn-72|Unset.",
  ],
  ["CC-177 craycc: WARNING File = a.c, Line = 3\n  Unused.\n    int i;", "a.c|3|CC-177|Unused."],
  ["ftn-22 ftn: WARNING in command line\n  Going away.", "null|null|ftn-22|Going away."],
  ['"a.cpp", line 35: warning: unused [set_but_not_used]', "a.cpp|35|set_but_not_used|unused"],
  ['"a.cpp", line 35: warning #177-D: \n          unused', "a.cpp|35|#177-D|unused"],
  ["NVC++-W-0155-No va_start() seen  (/t (2)/a.c: 30)", "/t (2)/a.c|30|NVC++-W-0155|No va_start() seen"],
  ["NVFORTRAN-W-0155-Failed (see -Minfo)", "null|null|NVFORTRAN-W-0155|Failed (see -Minfo)"],
  ["nvfortran-Warning-Unknown switch: -x", "null|null|null|Unknown switch: -x"],
  ["ld.lld: warning: a.o: no symbol", "null|null|null|a.o: no symbol"],
  ["/usr/bin/ld: lib.a(a.o): warning: relocation in `.text'", "null|null|null|relocation in `.text'"],
  ["/usr/bin/ld: /t/a.c:18: warning: dangerous", "/t/a.c|18|null|dangerous"],
  ["CMake Warning (dev) in src/CMakeLists.txt:\n  No project\n  here", "src/CMakeLists.txt|null|null|No project"],
  ["CMake Warning at /t (2)/a.cmake:7 (message):\n\n  Unset\n", "/t (2)/a.cmake|7|null|Unset"],
] as const;

test.for(forms)("reads %j", ([log, expected]) => expect(brief(log)).toEqual([expected]));

const others = [
  "a.cpp:9:2: error: unused [-Werror=unused]",
  "a.cpp:9:2: note: b.cpp:3:1: warning: quoted",
  "a.cpp:9:2: remark: inlined [-Rpass=inline]",
  "a.F90:4:1:\nError: No type\nWarning: Permanently added a host",
  "In file included from a.h:9:\nWarning: Permanently added a host",
  "12345 | // a.c:3: warning: quoted",
  "// a.c:3: warning: quoted",
  "   a.c:3: warning: quoted",
  "make[2]: warning: jobserver unavailable",
  "/usr/bin/gmake: Warning: File has a time in the future",
  "src/CMakeFiles/a.dir/build.make:70: warning: overriding recipe",
  "ninja: warning: premature end of file",
  "/bin/bash: warning: setlocale: LC_ALL",
  "warning: redirecting to another address",
  "warning: redirecting to https://a.test/kernel/loop.git/",
  "warning: unable to rmdir 'kernel': Directory not empty",
  "warning: Could not find remote branch main to clone.",
  "warning: no files found matching '*.h'",
  "setup.py:3: DeprecationWarning: old",
  "Lmod Warning: no such module",
  "ftn-855 ftn: ERROR M, File = a.f90, Line = 1\n  Errors.",
  "NVFORTRAN-S-0034-Syntax error (a.f90: 3)",
];

test.for(others)("finds nothing in %j", (log) => expect(brief(log)).toEqual([]));

test("gfortran's place outlasts another compiler's warning, and serves one message", () => {
  expect(brief("a.F90:4:1:\nb.c:1:1: warning: one\nWarning: two\nWarning: three [-Wtabs]\n")).toEqual([
    "b.c|1|null|one",
    "a.F90|4|null|two",
    "null|null|-Wtabs|three",
  ]);
});

test("bad bytes are replaced, and a line that was written over is read as it ended", () => {
  expect(brief("[1/9] Building\r\x1b[Ka.c:1: warning: caf", Buffer.of(0xe9), "!")).toEqual(["a.c|1|null|caf\ufffd!"]);
});

test("an endless line is cut, and the next is read", () => {
  const [long, next] = parse(`x\na.c:1: warning: ${"x".repeat(3 * LONGEST_LINE)}\nb.c:2: warning: next\n`);
  expect([long!.message.length, next!.message]).toEqual([LONGEST_LINE - "a.c:1: warning: ".length, "next"]);
});

const seed = 20;
const pieces = [...samples.map(({ name }) => captured(name)), ...forms.map(([log]) => log), ...others];
const logs = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join("\n"));

test("the warnings do not depend on how the stream is cut", () => {
  const property = fc.property(logs, fc.array(fc.nat(), { maxLength: 200, size: "max" }), (log, cuts) => {
    const bytes = Buffer.from(log.replaceAll("\n", ["\n", "\r", "\r\r\n"][cuts.length % 3]!));
    const ends = [...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
    expect(parse(...ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end)))).toEqual(parse(bytes));
  });
  fc.assert(property, { seed });
});

test("the warnings do not depend on line ends, trailing space, colour or a byte-order mark", () => {
  const property = fc.property(
    logs,
    fc.constantFrom("\r\n", "\r", "\r\r\n", "\xa0\n", "  \n", "\x1b[m\x1b[K\n", " \x1b[0m\r\n"),
    (log, end) => {
      expect(parse(`\ufeff${log.replaceAll("\n", end)}`)).toEqual(parse(log));
    },
  );
  fc.assert(property, { seed });
});

test.for([
  "2027-01-04T08:15:02.1234567Z ",
  "2027-01-04T08:15:02.123456Z 01O ",
  "build\tRun make\t2027-01-04T08:15:02.1234567Z ",
  "[2027-01-04T08:15:02.123Z] ",
  "2027-01-04 08:15:02,123 ",
  "08:15:02  ",
  "[08:15:02] ",
  "Jan  4 08:15:02 ",
  "[Mon Jan  4 08:15:02 UTC 2027] ",
  "#12 34.56 ",
  "[   12.345] ",
])("the warnings do not depend on %j before each line", (stamp) => {
  const log = pieces.join("\n");
  expect(parse(log.replace(/^/gm, stamp))).toEqual(parse(log));
});

test("the warnings do not depend on the kind of space", () => {
  const log = pieces.map((piece) => piece.replaceAll("\x1b", "")).join("\n");
  for (const space of ["\xa0", "\u202f", "\u200b "]) expect(parse(log.replaceAll(" ", space))).toEqual(parse(log));
  expect(brief(Buffer.from("a.c:1:\xa0warning:\xa0odd", "latin1"))).toEqual(["a.c|1|null|odd"]);
});

test("a log with CR alone may be longer than the longest line", () => {
  expect(parse("a.c:1: warning: odd\r".repeat(60_000))).toHaveLength(60_000);
});
