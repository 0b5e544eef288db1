// Bundles the command into dist/, or into the sibling directory given as an argument.
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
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
  alias: { "@actions/core": "./resources/stores/actions-quiet.ts" },
  loader: { ".sh": "text" },
  banner: {
    js: 'import{createRequire as __require_from}from"node:module";const require=__require_from(import.meta.url);',
  },
  logLevel: "warning",
  metafile: true,
};

// h5wasm keeps its WebAssembly in a 4 MB string, which every thread would parse and decode. A file loads far faster.
const hdf5AsFile = {
  name: "hdf5-as-file",
  setup: ({ onLoad }) =>
    onLoad({ filter: /h5wasm.*hdf5_util\.js$/ }, ({ path }) => {
      const source = readFileSync(path, "utf8");
      const [call, literal] = /binaryDecode\(('[^'\\]*(?:\\.[^'\\]*)*')\)/s.exec(source);
      const bytes = Buffer.from(runInNewContext(literal), "latin1");
      mkdirSync(join(outdir, "chunks"), { recursive: true });
      writeFileSync(join(outdir, "chunks/hdf5.wasm"), bytes);
      return {
        contents: source.replace(call, 'require("node:fs").readFileSync(new URL("hdf5.wasm",import.meta.url))'),
      };
    }),
};

rmSync(outdir, { recursive: true, force: true });
const bundles = await Promise.all([
  // Splitting keeps octokit, ssh2 and the like in chunks that load only when a target needs them.
  build({
    ...common,
    entryPoints: { "omega-pipeline": "cli/main.ts", "chunks/digest-worker": "tasks/digest/worker.ts" },
    splitting: true,
    plugins: [hdf5AsFile],
    chunkNames: "chunks/[hash]",
  }),
  build({ ...common, entryPoints: { action: "action/run.ts" } }),
  // The sandbox's stand-in for Polaris, which each world gets a copy of.
  build({ ...common, entryPoints: { "sandbox/polaris": "fixtures/sandbox/polaris/main.ts" } }),
]);
cpSync(join(import.meta.dirname, "fixtures/sandbox/trees"), join(outdir, "sandbox/trees"), { recursive: true });
chmodSync(join(outdir, "omega-pipeline.js"), 0o755);

// The licences of the bundled libraries ask that their notices travel with the code.
const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const libraries = new Set(inputs.flatMap((path) => /^[^:]*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
const notices = [...libraries].sort().map((library) => {
  const dir = join(import.meta.dirname, library);
  const { name, version, license } = JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
  const files = readdirSync(dir).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  const texts = files.map((file) => readFileSync(join(dir, file), "utf8"));
  return [`== ${name} ${version} (${license ?? "see below"})`, ...texts].join("\n\n");
});
writeFileSync(join(outdir, "THIRD-PARTY-NOTICES.txt"), notices.join("\n\n"));
