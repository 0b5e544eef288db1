import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const root = join(import.meta.dirname, "../..");

/** Each test run gets a bundle and a scratch directory of its own, so that runs can overlap. */
export default function setup() {
  const bundle = `.dist-${process.pid}`;
  execFileSync(process.execPath, ["build.js", bundle], { cwd: root, stdio: "inherit" });
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "op-")));
  process.env.TEST_COMMAND = join(root, bundle, "omega-pipeline.js");
  process.env.TEST_SCRATCH = scratch;
  return () => {
    rmSync(join(root, bundle), { recursive: true, force: true });
    if (!process.env.KEEP_SCRATCH) rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  };
}
