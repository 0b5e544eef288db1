import { expect, test } from "vitest";
import type { Checkpoint, Evidence } from "../../../../tasks/prism/oracles/evidence.ts";
import type { Leg } from "../../../../tasks/prism/oracles/leg.ts";
import { judgeLeg } from "../../../../tasks/prism/oracles/verdict.ts";

const history = (divB: readonly (string | number)[]) =>
  `VARIABLES="it"\r\n${divB.map((value, row) => `+${row + 1} +4 0.1E-011 0.0E+000 ${value} 0.0\r\n`).join("")}`;

/** A healthy run with one realm for each column of divB; null for a realm that wrote no history. */
function ran(realms: ((string | number)[] | null)[], more: Partial<Evidence> = {}, log = "progress: 100%"): Evidence {
  const files = new Map(realms.map((divB, realm) => [`w/r${realm}-divergence_history.dat`, divB && history(divB)]));
  const read = (path: string) => (path === "log" ? log : (files.get(path) ?? null));
  const basenames = realms.map((_, realm) => `r${realm}`);
  return { dir: "w", log: "log", ending: null, basenames, ghosts: 1, read, checkpoints: [], ...more };
}

/** One row of cells of Bx, whose first begins at x. */
const saved = (step: number, x: number, cells: number[], dx = 1): Checkpoint => ({
  path: `${step}.h5`,
  step,
  async visit(wanted, visitor) {
    for (const [variable, values] of Object.entries({ Bx: cells, origin: [0, 0, x - dx], dxdydz: [1, 1, dx] })) {
      const shape = variable === "Bx" ? [1, 1, cells.length] : [3];
      if (wanted(variable)) visitor({ name: `b-p-${variable}`, variable, shape, values: Float64Array.from(values) });
    }
  },
});
const fields = (...checkpoints: Checkpoint[]) => ran([[0]], { checkpoints });

const problems = async (leg: Leg, run: Evidence, second = run) =>
  (await judgeLeg(leg, run, second)).flatMap(({ holds, text }) => (holds ? [] : [text])).join("\n");

const bound = { of: ["divD", "divB"], max: 1e-13 };
const controlled = { bound, control: { set: { cadence: "late" }, of: "divB" } };

test("a bound takes the largest magnitude in any realm, however Fortran spells it", async () => {
  expect(await problems({ bound }, ran([["0.1D-012", "0.5-120"]]))).toBe("");
  expect(await problems({ bound }, ran([[0], [0, "-0.456E+003"]]))).toBe(
    "max |divB| is 456 at step 2 (w/r1-divergence_history.dat:3), above the bound 1e-13",
  );
  expect(await problems({ bound }, ran([[0], null]))).toContain("did not write w/r1");
  expect(await problems({ bound }, ran([[]]))).toContain("has no rows");
  expect(await problems({ bound }, ran([[""]]))).toContain("5 of 6 columns");
  expect(await problems({ bound: { of: "tim", max: 1 } }, ran([[0]]))).toContain("Did you mean time?");
});

test("no spelling of a non-number passes any leg or bites in a control, wherever it stands", async () => {
  let seed = 5;
  const below = (limit: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  const spellings = ["NaN", "-NAN", "+nan", "INF", "-Infinity", "****", "1e999", "0x0", "nan(ind)"];
  const legs: Leg[] = [
    { bound: { of: "divB", max: 1e300 } },
    { pinned: { of: "divB", value: 1, within: 1e9 } },
    { convergence: { of: "divB", finer: { ni: 8 }, order: 0.1 } },
  ];
  for (let round = 0; round < 200; round++) {
    const realms = Array.from({ length: 1 + below(3) }, () => Array.from({ length: 4 }, () => `${2 + below(99)}`));
    for (const leg of legs) expect(await problems(leg, ran(realms), ran([[1]]))).toBe("");
    expect(await problems(controlled, ran([[0]]), ran(realms))).toBe("");
    const spelling = spellings[below(spellings.length)]!;
    realms[below(realms.length)]![below(4)] = spelling;
    for (const leg of legs) expect(await problems(leg, ran(realms), ran([[1]]))).toContain(`divB is ${spelling} at`);
    expect(await problems(controlled, ran([[0]]), ran(realms))).toContain("shows nothing");
  }
});

test("health, also of a control", async () => {
  for (const line of ["ERROR: x", "MPI_ABORT", "dt = NaN", "dt=-nan,"]) {
    const sick = ran([[9]], {}, `progress: 100%\n${line}`);
    expect(await problems({ health: {} }, sick)).toBe(`the run logged "${line}" (log:2)`);
    expect(await problems(controlled, ran([[0]]), sick)).toContain("shows nothing");
  }
  const ended = "resonant nanosecond\nprogress: 100%\nAbort is in progress\n[detector] ended";
  expect(await problems({ health: {} }, ran([], {}, ended))).toBe("");
  expect(await problems({ health: {} }, ran([], {}, "progress: 50%"))).toContain("never logged");
  expect(await problems({ health: { logs: "warning" } }, ran([]))).toContain('does not say "warning"');
});

test("a refusal needs both the error exit and the words", async () => {
  const leg = { refusal: { logs: "cannot" } };
  const ending = { how: "exit", text: "exited with status 1" } as const;
  expect(await problems(leg, ran([], { ending }, "error: cannot"))).toBe("");
  expect(await problems(leg, ran([], { ending }, "segfault"))).toContain("does not say");
  expect(await problems(leg, ran([], {}, "cannot"))).toContain("ended well");
  expect(await problems(leg, ran([], { ending: { how: "killed", text: "overran" } }, "cannot"))).toContain("overran");
});

test("a pinned value and an order", async () => {
  const pinned = { of: "divB", value: 10, within: 0.05 };
  expect(await problems({ pinned }, ran([[3, 10.4]]))).toBe("");
  expect(await problems({ pinned }, ran([[9.4]]))).toMatch(/is 9.4 .* not within 5% of 10/);
  const convergence = { of: "divB", finer: { ni: 8 }, order: 1.5 };
  expect(await problems({ convergence }, ran([[1, 8]]), ran([[9, 2]]))).toBe("");
  expect(await problems({ convergence }, ran([[8]]), ran([[4]]))).toContain("order 1, below 1.5");
  expect(await problems({ convergence }, ran([[8]]), ran([[0]]))).toContain("gives no order");
});

test("conservation weighs cells by volume", async () => {
  const leg = { conservation: { of: ["Bx"], max: 1e-9 } };
  const start = saved(0, 0, [1, 3]);
  expect(await problems(leg, fields(start, saved(1, 0, [2]), saved(1, 1, [2, 2], 0.5)))).toBe("");
  expect(await problems(leg, fields(start, saved(1, 0, [2, 3]), saved(2, 0, [2, 2])))).toContain("is 0.2 at step 1");
  expect(await problems(leg, fields(start, saved(1, 0, [Number.NaN, 3])))).toContain("1.h5 is NaN");
  expect(await problems(leg, fields(start))).toContain("needs two saved steps");
});

test("equivalence pairs cells by centre", async () => {
  const leg = { equivalence: { to: { ranks: 1 }, max: 0, columns: "divB" } };
  const against = (run: Evidence) => problems(leg, run, fields(saved(2, 0, [1, 2, 4])));
  expect(await against(fields(saved(2, 2, [4]), saved(2, 0, [1, 2])))).toBe("");
  expect(await against(fields(saved(2, 0, [2, 1, 4])))).toContain("Bx is 0.25 at step 2, x=0.5");
  expect(await against(fields(saved(2, 0, [1, 2])))).toMatch(/has Bx at x=2.5.* does not/);
  expect(await against(fields(saved(2, 0, [1, 2, 4]), saved(2, 2, [4])))).toContain("repeats the cell");
  expect(await against(fields(saved(2, 0, [1, 2, 4, 8])))).toMatch(/has Bx at x=3.5, y=1.5, z=1.5, and/);
  expect(await against(fields(saved(1, 0, [1, 2, 4])))).toContain("ends at step 1");
  expect(await against(ran([[0], [3]], { checkpoints: [saved(2, 0, [1, 2, 4])] }))).toContain("3 against 0");
});

test("a history that breaks off in its last column does not pass", async () => {
  const read = (path: string) =>
    path === "log" ? "progress: 100%" : history([0, 0, 456]).replace(/\.0\r\n\+3.*/s, "");
  expect(await problems({ bound }, ran([[0]], { read }))).toContain(":3 is cut short");
});
