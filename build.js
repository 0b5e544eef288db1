// Bundles the command into dist/, or into the sibling directory given as an argument.
import { chmodSync, cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const outdir = join(import.meta.dirname, process.argv[2] ?? "dist");
const common = {
  absWorkingDir: import.meta.dirname,
  outdir,
  bundle: true,
  platform: "node",
  target: "node20",
  format: "esm",
  mainFields: ["module", "main"],
  minifySyntax: true,
  minifyWhitespace: true,
  // The native addons that ssh2 tries to load, and does without.
  external: ["cpu-features", "*.node"],
  loader: { ".sh": "text" },
  banner: {
    js: 'import{createRequire as __require_from}from"node:module";const require=__require_from(import.meta.url);',
  },
  logLevel: "warning",
};

rmSync(outdir, { recursive: true, force: true });
await Promise.all([
  // Splitting keeps octokit, ssh2 and the like in chunks that load only when a target needs them.
  build({
    ...common,
    entryPoints: { "omega-pipeline": "cli/main.ts", "chunks/digest-worker": "tasks/digest/worker.ts" },
    splitting: true,
    chunkNames: "chunks/[hash]",
  }),
  // The sandbox's stand-in for Polaris, which each world gets a copy of.
  build({ ...common, entryPoints: { "sandbox/polaris": "fixtures/sandbox/polaris/main.ts" } }),
]);
cpSync(join(import.meta.dirname, "fixtures/sandbox/trees"), join(outdir, "sandbox/trees"), { recursive: true });
chmodSync(join(outdir, "omega-pipeline.js"), 0o755);
