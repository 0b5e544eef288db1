import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as h5 from "h5wasm/node";
import { expect, test } from "vitest";
import { compareWithPositions, positionsBeside } from "../../../../tasks/prism/digest/index.ts";
import { digestDirectory } from "../../../../tasks/prism/digest/write.ts";
import { scratch } from "../../../support/command.ts";
import { seeded } from "../../../support/random.ts";

await h5.ready;
type Field = (z: number, y: number, x: number) => number;
const [edge, spacing] = [8, 0.003];
const pulse: Field = (z, y, x) => 1e-7 * Math.exp(-((z - 2) ** 2 + (y - 3) ** 2 + (x - 2.5) ** 2) / 9);

/** Writes a cube in blocks of `size` cells a side with one ghost cell, dealt out to ranks, and gives its digest's path. */
async function digestOf({ field = pulse, divergence = (() => 0) as Field, size = 4, ranks = 2 } = {}) {
  const dir = scratch();
  const files = Array.from({ length: ranks }, (_, rank) => new h5.File(join(dir, `a-5-proc${rank}.h5`), "w"));
  const [across, side] = [edge / size, size + 2];
  const indices = (at: number, n: number) => [Math.floor(at / n / n), Math.floor(at / n) % n, at % n];
  for (let block = 0; block < across ** 3; block++) {
    const corner = indices(block, across).map((index) => index * size - 1);
    const write = (name: string, data: ArrayLike<number>, shape = [3]) =>
      files[block % ranks]!.create_dataset({ name: `${block}-p-${name}`, data: Float64Array.from(data), shape });
    const cells = Array.from({ length: side ** 3 }, (_, at) => indices(at, side).map((i, axis) => i + corner[axis]!));
    for (const [name, of] of [
      ["Bx", field],
      ["div_B", divergence],
    ] as const) {
      write(
        name,
        cells.map(([z, y, x]) => of(z!, y!, x!)),
        [side, side, side],
      );
    }
    write(
      "origin",
      corner.map((index) => index * spacing - 0.01),
    );
    write("dxdydz", [spacing, spacing, spacing]);
  }
  for (const file of files) file.close();
  const { text, positions = "" } = await digestDirectory(dir, { ngc: 1 });
  writeFileSync(join(dir, "digest.txt"), text);
  writeFileSync(join(dir, "digest.positions.txt"), positions);
  return join(dir, "digest.txt");
}

const golden = await digestOf();
const failures = (produced: string, against = golden) =>
  compareWithPositions(produced, against).findings.flatMap(({ fails, line }) => (fails ? line : []));

test("blocks, ranks and round-off make no difference", async () => {
  const { below } = seeded(1);
  const noise = () => below(2001) / 1000 - 1;
  for (const [size, ranks] of [
    [8, 1],
    [2, 3],
    [4, 5],
  ]) {
    const field: Field = (...at) => pulse(...at) * (1 + 1e-8 * noise());
    expect(failures(await digestOf({ size, ranks, field, divergence: () => 1e-19 * noise() }))).toEqual([]);
  }
});

test.each<[string, Field]>([
  ["mirrored in x", (z, y, x) => pulse(z, y, edge - 1 - x)],
  ["mirrored in z", (z, y, x) => pulse(edge - 1 - z, y, x)],
  ["transposed", (z, y, x) => pulse(y, z, x)],
  ["with its blocks exchanged", (z, y, x) => pulse(z, (y + 4) % edge, x)],
])("a field %s fails", async (_, field) => {
  expect(failures(await digestOf({ field }))).toEqual([expect.stringMatching(/^POSITIONS 5 \/ Bx: cells have moved/)]);
});

test("any two unlike cells that change places fail", async () => {
  const { below } = seeded(2);
  const ramp = (cell: number) => (cell % 2 ? 1 : 1.01);
  const of = (value: (cell: number) => number) => digestOf({ field: (z, y, x) => value((z * edge + y) * edge + x) });
  const before = await of(ramp);
  for (let round = 0; round < 10; round++) {
    const [a, b] = [2 * below(256), 2 * below(256) + 1];
    expect(failures(await of((cell) => ramp(cell === a ? b : cell === b ? a : cell)), before)).toHaveLength(1);
  }
});

test.each([1e-10, NaN])("a divergence of %d in one cell fails", async (value) => {
  const produced = await digestOf({ divergence: (z, y, x) => (z === 1 && y === 5 && x === 2 ? value : 0) });
  expect(failures(produced)).toEqual([expect.stringMatching(/^POSITIONS 5 \/ div_B: peak/)]);
});

test("positions that are stale, absent or cut short never pass unseen", async () => {
  const [old, doubled] = [await digestOf(), await digestOf({ field: (...at) => 2 * pulse(...at) })];
  copyFileSync(doubled, old);
  expect(failures(doubled, old)).toEqual([expect.stringMatching(/^STALE .* is older than the digest.* or delete it$/)]);
  expect(failures(old, doubled)).toEqual([expect.stringMatching(/^STALE .* has no positions of its own/)]);

  const rounded = await digestOf({ field: (...at) => pulse(...at) * (1 + 1e-12) });
  copyFileSync(rounded, old);
  expect(compareWithPositions(rounded, old)).toMatchObject({ passed: true, findings: [{ label: "STALE" }] });

  const file = positionsBeside(rounded);
  for (const each of [file, rounded])
    writeFileSync(each, `\uFEFF${readFileSync(each, "utf8").replaceAll("\n", "\r\n")}`);
  expect(compareWithPositions(golden, rounded)).toMatchObject({ passed: true, findings: [] });
  writeFileSync(file, readFileSync(file, "utf8").replace(/.*\r\n$/, ""));
  expect(() => failures(golden, rounded)).toThrow("lost or gained rows");
  rmSync(file);
  expect([failures(rounded).length, failures(golden, rounded).length]).toEqual([1, 0]);
});

test("the weights are those of format 1", () => {
  const sums = readFileSync(positionsBeside(golden), "utf8").split("\n")[2]!.split("\t").slice(5);
  expect(sums.map((sum) => Number(sum).toPrecision(8))).toMatchInlineSnapshot(`
    [
      "9.0456109e-8",
      "-9.4716306e-8",
      "-4.1590787e-7",
      "-0.0000021515912",
    ]
  `);
});
