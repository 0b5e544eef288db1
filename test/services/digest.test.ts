import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { formatDigest, parseDigest } from "../../tasks/prism/digest/format.ts";
import { run, scratch } from "../support/command.ts";

test.each([0, 2])("write gives the bytes that h5py and numpy do, at a ghost width of %i", async (ngc) => {
  const cwd = scratch();
  const python = (script: string, ...args: string[]) =>
    execFileSync("/usr/bin/python3", [join(import.meta.dirname, "support", script), ...args], { cwd });
  python("digest-samples.py", `${ngc}`);
  const files = readdirSync(cwd).reverse();
  python("digest-recipe.py", "theirs", `${ngc}`, ...files);
  expect(await run(["digest", "write", "ours", ...files, "--ngc", `${ngc}`], { cwd })).toMatchObject({ status: 0 });
  expect(readFileSync(join(cwd, "ours"), "utf8")).toBe(readFileSync(join(cwd, "theirs"), "utf8"));
});

const goldens = join(import.meta.dirname, "../../../shared/data/prism");

describe.skipIf(!existsSync(goldens))("PRISM's fnl goldens against its cpu ones", () => {
  async function compare(name: string, verb: string, ...flags: string[]) {
    const cwd = join(goldens, name, "golden");
    const file = readdirSync(join(cwd, "cpu")).find((each) => (each === "digest.txt") === (verb === "compare"));
    const { status, stdout } = await run(["digest", verb, `fnl/${file}`, `cpu/${file}`, "--json", ...flags], { cwd });
    return { status, ...JSON.parse(stdout) };
  }

  test.each([[[]], [["--atol", "1e-3"]]])("rmf-amr-fd-pulse fails on upstream's rows with %j", async (flags) => {
    expect(await compare("rmf-amr-fd-pulse", "compare", ...flags)).toMatchObject({
      status: 1,
      compared: 44,
      findings: ["res_Bx", "res_By", "res_Dz"].map((variable) => ({ step: "000000005", variable, statistic: "min" })),
    });
    expect((await compare("rmf-amr-fd-pulse", "compare-residuals", ...flags)).findings).toHaveLength(5);
  });

  test.each([
    ["compare", 72],
    ["compare-residuals", 4],
  ])("pic-pec-t0 passes %s only with upstream's atol", async (verb, compared) => {
    expect(await compare("pic-pec-t0", verb)).toMatchObject({ status: 1, compared });
    expect(await compare("pic-pec-t0", verb, "--atol", "1e-3")).toMatchObject({ status: 0, compared });
  });

  test("a golden is written back byte for byte", () => {
    const path = join(goldens, "rmf-amr-fd-pulse/golden/cpu/digest.txt");
    expect(formatDigest([...parseDigest(path).values()])).toBe(readFileSync(path, "utf8"));
  });
});
