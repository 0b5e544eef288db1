import { expect, test } from "vitest";
import { newWarnings, Tally } from "../../../tasks/warnings/compare.ts";
import { Roots } from "../../../tasks/warnings/roots.ts";
import { parse } from "./samples.ts";

function build(tree: string, log: string) {
  const tally = new Tally();
  tally.add(parse(log));
  expect(tally.total).toBeGreaterThan(0);
  return { tally, roots: new Roots({ trees: [tree], builds: [`${tree}/out`], project: null }) };
}

/** The files with new warnings, when a build of /new is compared with one of /old. */
const fresh = (before: string, after: string) =>
  newWarnings(build("/old", before), build("/new", after), { changed: [], renames: {} }).map(({ path }) => path);

const odd = (path: string) => `${path}:1:1: warning: odd\n`;
const entering = (tool: string, dir: string) => `${tool}: Entering directory '${dir}'\n`;

test.for([
  ["_ZN39_GLOBAL__N__0d86fad1_7_eddy_cu_11aa22bb4stirEv", "_ZN39_GLOBAL__N__a2863f14_7_eddy_cu_99cc88dd4stirEv"],
  [
    "_ZN43_GLOBAL__N__0d86fad1_7_eddy_cu_11aa22bb_8114stirEv",
    "_ZN45_GLOBAL__N__a2863f14_7_eddy_cu_99cc88dd_123454stirEv",
  ],
  ["_INTERNAL_0d86fad1_7_eddy_cu_11aa22bb::stir", "_INTERNAL_12345678_7_eddy_cu_99cc88dd::stir"],
  ["__nv_static_27__0d86fad1_7_eddy_cu_11aa22bb__Z4stirv", "__nv_static_27__a2863f14_7_eddy_cu_99cc88dd__Z4stirv"],
  ["_ZL4stirv.llvm.1234567", "_ZL4stirv.llvm.98765"],
  ["__omp_offloading_3a_1f00c2_stir_l12", "__omp_offloading_3b_99e1_stir_l14"],
  ["/tmp/1/tmpxft_00001a2b_00000000-6_stir.o", "/scratch/tmpxft_00003c4d_00000000-7_stir.o"],
  ["‘stir’", "'stir'"],
])("%s and %s are the same name, and another is not", ([before, after]) => {
  const said = (name: string) => `ptxas warning : Stack size for ${name} is unknown\n`;
  expect(fresh(said(before!), said(after!))).toEqual([]);
  expect(fresh(said(before!), said(after!.replace("stir", "fold")))).toEqual([null]);
});

test.for([
  ["/tmp/ccAb12Cd.s", odd("/tmp/2/ccZy98Xw.s")],
  ["/old/src/a.c", entering("ninja", "/new/out") + odd("../src/a.c")],
  ["/old/src/a.c", `-- Build files have been written to: /new/out/x\n${odd("../../src/a.c")}`],
  ["/old/src/a.c", entering("make[1]", "/new/src") + odd("./a.c")],
  ["/old/src/a.c", odd("../../src/a.c")],
  ["/old/src/a.c", odd("../new/src/a.c")],
  ["/old/src/a.c", entering("make[1]", "/new/src") + entering("make[1]", "/new/lib") + odd("a.c")],
  ["/old/out/gen/a.h", odd("gen/a.h")],
  ["../src/a.c", odd("/new/src/a.c")],
  ["../src/a.c", odd("../../src/a.c")],
])("%s is the file in %j", ([before, after]) => expect(fresh(odd(before!), after!)).toEqual([]));

test("files of one name in different directories stay apart", () => {
  const within = (dir: string) => `${entering("make[1]", dir)}${odd("a.c")}make[1]: Leaving directory '${dir}'\n`;
  expect(fresh(within("/old/src"), within("/new/src") + within("/new/lib"))).toEqual(["lib/a.c"]);
  expect(fresh(odd("/old/src/a.c"), odd("../lib/a.c"))).toEqual(["../lib/a.c"]);
});

test("a relative path in a message is the file that it names", () => {
  const said = (path: string) => `${path}:1:1: warning: (lambda at ${path}:9:2) is odd\n`;
  expect(fresh(said("/old/a.c"), entering("ninja", "/new/out") + said("../a.c"))).toEqual([]);
});
