// `npm run bench [NAME...]` runs bench/NAME.ts, or all of them, one after another against a fresh build of the command.
// To compare with another build, set BENCH_COMMAND to its omega-pipeline.js.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { availableParallelism, loadavg, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { build } from "esbuild";

const root = dirname(import.meta.dirname);
const known = readdirSync(import.meta.dirname).flatMap((file) => /^(.*)\.ts$/.exec(file)?.[1] ?? []);
const names = process.argv.length > 2 ? process.argv.slice(2) : known;
const unknown = names.find((name) => !known.includes(name));
if (unknown) {
  console.error(`There is no benchmark ${unknown}. Choose from ${known.join(", ")}.`);
  process.exit(2);
}

const otherBuild = process.env.BENCH_COMMAND;
if (otherBuild && !existsSync(otherBuild)) {
  console.error(`BENCH_COMMAND is ${otherBuild}, which does not exist. Give the path of a built omega-pipeline.js.`);
  process.exit(2);
}

const bundle = `.dist-${process.pid}`;
const command = otherBuild ? resolve(otherBuild) : join(root, bundle, "omega-pipeline.js");
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "op-")));
// Benchmarks share the tests' rigs, which find the command and their directories through these.
const env = { ...process.env, TEST_COMMAND: command, TEST_SCRATCH: scratch };
try {
  if (otherBuild) console.log(`Measuring ${command}`);
  else execFileSync(process.execPath, ["build.js", bundle], { cwd: root, stdio: "inherit" });
  await build({
    entryPoints: names.map((name) => join(import.meta.dirname, `${name}.ts`)),
    outdir: join(root, bundle, "bench"),
    bundle: true,
    packages: "external",
    platform: "node",
    target: "node20",
    format: "esm",
    outExtension: { ".js": ".mjs" },
    loader: { ".sh": "text" },
  });
  for (const name of names) {
    console.log(`\n${name} (${availableParallelism()} cores, load average ${loadavg()[0].toFixed(1)})`);
    const { status } = spawnSync(process.execPath, [join(bundle, "bench", `${name}.mjs`)], {
      cwd: root,
      env,
      stdio: "inherit",
    });
    if (status !== 0) process.exitCode = 1;
  }
} finally {
  rmSync(join(root, bundle), { recursive: true, force: true });
  if (!process.env.KEEP_SCRATCH) rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}
