// Declares the `digest` command, and prints its results.
import { rmSync, statSync, writeFileSync } from "node:fs";
import { Command, InvalidArgumentError } from "commander";
import { wholeNumber } from "../../text/whole-number.ts";
import type * as Digests from "./index.ts";

interface Output {
  readonly json?: boolean;
}

interface WriteFlags extends Output {
  readonly ngc?: number;
  readonly caseDir?: string;
  readonly finite?: boolean;
  readonly positions: boolean;
}

interface Outcome {
  readonly passed: boolean;
  readonly json: object;
  readonly findings: readonly string[];
  readonly verdict: string;
}

function tolerance(text: string): number {
  const value = text.trim() === "" ? NaN : Number(text);
  if (!Number.isFinite(value) || value < 0) throw new InvalidArgumentError("Give a number, 0 or more, such as 1e-6.");
  return value;
}

async function report({ json }: Output, act: (digests: typeof Digests) => Outcome | Promise<Outcome>): Promise<void> {
  const digests = await import("./index.ts");
  try {
    const outcome = await act(digests);
    process.exitCode = outcome.passed ? 0 : 1;
    if (json) return console.log(JSON.stringify({ passed: outcome.passed, ...outcome.json }));
    if (outcome.findings.length > 0) console.error(outcome.findings.join("\n"));
    (outcome.passed ? console.log : console.error)(outcome.verdict);
  } catch (error) {
    if (!(error instanceof digests.BadFile)) throw error;
    process.exitCode = error instanceof digests.AbsentFile ? 2 : 1;
    console.error(`error: ${error.message}`);
    if (json) console.log(JSON.stringify({ passed: false, error: error.message }));
  }
}

function outcomeOf(comparison: Digests.Comparison, shown = Infinity): Outcome {
  const { passed, compared, findings } = comparison;
  const failing = findings.filter(({ fails }) => fails).length;
  const hidden = findings.length > shown ? [`... and ${findings.length - shown} more, which --json lists`] : [];
  return {
    passed,
    json: comparison,
    findings: [...findings.slice(0, shown).map(({ line }) => line), ...hidden],
    verdict: passed ? `match: ${compared} rows compared` : `differ: ${failing} failing, ${compared} rows compared`,
  };
}

export const digestCommand: Command = new Command("digest")
  .description("summarise HDF5 checkpoints, and compare digests or residuals with goldens")
  .helpCommand(false)
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2));

digestCommand
  .command("write")
  .description("write the digest of some checkpoints")
  .argument("<OUT>", "the digest to write")
  .argument("<FILE...>", "checkpoints, named like NAME-STEP-procRANK.h5")
  .option("--ngc <N>", "ghost cells to drop at both ends of each axis", wholeNumber)
  .option("--case-dir <DIR>", "without --ngc, take it from DIR/*.ini")
  .option("--finite", "fail on NaN or an infinity anywhere in the files")
  .option("--no-positions", "do not write the positions file beside OUT")
  .option("--json", "print JSON")
  .action((out: string, files: string[], flags: WriteFlags) =>
    report(flags, async ({ AbsentFile, digestFiles, ghostWidthIn, accessFile, positionsBeside }) => {
      // With OUT forgotten, a shell pattern would put the first checkpoint in its place.
      if (/\.h5$/i.test(out)) throw new AbsentFile(out, "the first argument is the digest to write, not a checkpoint");
      const ngc = flags.ngc || (flags.caseDir === undefined ? 0 : ghostWidthIn(flags.caseDir));
      const options = { ngc, scan: flags.finite, positions: flags.positions };
      const { text, positions, ...digest } = await digestFiles(files, options);
      accessFile(out, () => writeFileSync(out, text));
      // OUT may be a pipe or /dev/stdout, which have nothing beside them.
      if (statSync(out).isFile() && !/^\/(dev\/(fd\/|std)|proc\/)/.test(out)) {
        accessFile(positionsBeside(out), (at) =>
          positions ? writeFileSync(at, positions) : rmSync(at, { force: true }),
        );
      }
      return {
        passed: digest.nonFinite.length === 0,
        json: { out, ngc, ...digest },
        findings: digest.nonFinite.map(({ line }) => line),
        verdict: `wrote ${out}: ${digest.rows} rows, ghost width ${ngc}`,
      };
    }),
  );

const comparing = (name: string, what: string): Command =>
  digestCommand
    .command(name)
    .description(`compare ${what} with a golden`)
    .argument("<PRODUCED>", "the file from this run")
    .argument("<GOLDEN>", "the file that it should match")
    .option("--rtol <R>", "relative tolerance (default: 1e-6)", tolerance)
    .option("--atol <A>", "absolute tolerance (default: 1e-3, less for small fields or with --rtol)", tolerance)
    .option("--exact", "allow no difference")
    .option("--finite", "fail on infinities, even equal ones (the default)")
    .option("--no-finite", "let equal infinities agree")
    .option("--json", "print JSON");

comparing("compare", "a digest")
  .option("--strict-metadata", "let dxdydz, origin and time_iteration fail too")
  .option("--no-positions", "ignore the positions file beside GOLDEN")
  .action((produced: string, golden: string, flags: Output & Digests.PositionRules & { positions: boolean }) =>
    report(flags, ({ compareDigests, compareWithPositions }) =>
      outcomeOf((flags.positions ? compareWithPositions : compareDigests)(produced, golden, flags)),
    ),
  );

comparing("compare-residuals", "a residuals file").action(
  (produced: string, golden: string, flags: Output & Digests.Tolerances) =>
    report(flags, ({ compareResiduals }) => outcomeOf(compareResiduals(produced, golden, flags), 5)),
);
