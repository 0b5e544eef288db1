// Bundles the command into dist/, or into the sibling directory given as an argument.
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { build, transform } from "esbuild";
import { bytecodeDir, scriptOf } from "./cli/boot/bytecode.js";

const outdir = join(import.meta.dirname, process.argv[2] ?? "dist");
const chunks = join(outdir, "chunks");

// As an ES module, fdir loads whatever picomatch it finds above the bundle, at every start. Take what it exports to `require`.
const fdirAsCommonJs = {
  name: "fdir-as-commonjs",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^fdir$/ }, ({ importer }) => ({ path: createRequire(importer).resolve("fdir") })),
};

// esbuild puts all that graph/index.ts exports into the chunks that its first importer loads. Importing each name from
// its own file lets a quick command load only the part of the engine that it uses.
const namesIn = (list) => list.split(",").flatMap((name) => name.trim() || []);
const index = readFileSync(join(import.meta.dirname, "graph/index.ts"), "utf8");
const fileOf = new Map(
  [...index.matchAll(/export \{([^}]*)\} from "\.\/(.*)"/g)].flatMap(([, list, file]) =>
    namesIn(list).map((name) => [name, file]),
  ),
);
const pastTheIndex = {
  name: "past-the-index",
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      loader: "ts",
      contents: readFileSync(path, "utf8").replace(
        /import \{([^}]*)\} from "(.*\/graph)\/index\.ts";/,
        (_, list, dir) =>
          namesIn(list)
            .filter((name) => !name.startsWith("type "))
            .map((name) => `import { ${name} } from "${dir}/${fileOf.get(name.split(" ")[0])}";`)
            .join(""),
      ),
    })),
};

const common = {
  absWorkingDir: import.meta.dirname,
  outdir,
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  mainFields: ["module", "main"],
  minifySyntax: true,
  minifyWhitespace: true,
  // The native addons that ssh2 tries to load, and does without.
  external: ["cpu-features", "*.node"],
  plugins: [fdirAsCommonJs, pastTheIndex],
  loader: { ".sh": "text", ".py": "text", ".css": "text" },
  define: { "import.meta.dirname": "__dirname" },
  logLevel: "warning",
  metafile: true,
};

// h5wasm keeps its WebAssembly in a 4 MB string, which every thread would parse and decode. A file loads far faster.
// It is text, like all that `--detach` copies to a host.
const hdf5AsFile = {
  name: "hdf5-as-file",
  setup: ({ onLoad }) =>
    onLoad({ filter: /h5wasm.*hdf5_util\.js$/ }, ({ path }) => {
      const source = readFileSync(path, "utf8");
      const [call, literal] = /binaryDecode\(('[^'\\]*(?:\\.[^'\\]*)*')\)/s.exec(source);
      const bytes = Buffer.from(runInNewContext(literal), "latin1");
      writeFileSync(join(chunks, "hdf5.wasm.base64"), bytes.toString("base64"));
      return {
        contents: source.replace(
          call,
          'Buffer.from(require("node:fs").readFileSync(__dirname+"/hdf5.wasm.base64","latin1"),"base64")',
        ),
      };
    }),
};

// resources/platform.ts is bundled apart, with its own copy of Effect. Otherwise the parts of Effect that only it uses
// would join the chunks that every command loads.
const platformApart = {
  name: "platform-apart",
  setup: ({ onResolve }) =>
    onResolve({ filter: /\/platform\.ts$/ }, ({ resolveDir, path }) =>
      join(resolveDir, path) === join(import.meta.dirname, "resources/platform.ts")
        ? { path: "./platform.js", external: true }
        : undefined,
    ),
};
// The libraries that draw the page are large and serve one command, so they are neither split nor compiled ahead of time.
const drawingApart = {
  name: "drawing-apart",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\/drawing-libraries\.ts$/ }, () => ({ path: "./drawing.js", external: true })),
};
const asChunks = { ...common, outdir: chunks, write: false, format: "esm" };

rmSync(outdir, { recursive: true, force: true });
mkdirSync(join(chunks, bytecodeDir), { recursive: true });
const bundles = await Promise.all([
  // Splitting keeps tar, ssh2 and the like in chunks that load only when a target needs them.
  build({
    ...asChunks,
    entryPoints: {
      main: "cli/boot/main.ts",
      library: "graph/library/index.ts",
      "digest-worker": "tasks/prism/digest/worker.ts",
    },
    splitting: true,
    plugins: [...common.plugins, hdf5AsFile, platformApart, drawingApart],
    chunkNames: "[hash]",
  }),
  build({ ...asChunks, entryPoints: { platform: "resources/platform.ts" } }),
  build({ ...common, outdir: chunks, entryPoints: { drawing: "cli/page/drawing-libraries.ts" }, plugins: [] }),
  build({ ...common, entryPoints: { "omega-pipeline": "cli/boot/launch.ts", action: "action/run.ts" } }),
  // The sandbox's stand-in for Polaris, which each world gets a copy of.
  build({ ...common, entryPoints: { "sandbox/polaris": "fixtures/sandbox/polaris/main.ts" } }),
]);

// esbuild splits only ES modules, and Node loads CommonJS far sooner.
async function writeAsCommonJs({ path, text: asModule }) {
  // No chunk reassigns what it exports, so each import is read once, and not through two getters at every use.
  const text = asModule
    .replace(
      /import\{([^}]*)\}from("\.\/\w+\.js");/g,
      (_, list, from) => `const{${list.replaceAll(" as ", ":")}}=require(${from});`,
    )
    .replace(/import("\.\/\w+\.js");/g, "require($1);")
    .replace(
      /export\{([^}]*)\};\s*$/,
      (_, list) => `module.exports={${list.replace(/([\w$]+) as ([\w$]+)/g, "$2:$1")}};`,
    );
  const ownUrl = 'const __url = require("node:url").pathToFileURL(__dirname + "/chunk.js").href;';
  const { code } = await transform(text.includes("import.meta.url") ? ownUrl + text : text, {
    format: "cjs",
    platform: "node",
    minifyWhitespace: true,
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "__url" },
  });
  writeFileSync(path, code);
}
const chunkFiles = bundles.flatMap(({ outputFiles = [] }) => outputFiles);
await Promise.all(chunkFiles.map(writeAsCommonJs));
writeFileSync(join(outdir, "package.json"), '{"type":"commonjs"}');

for (const { path } of chunkFiles) {
  // Every function is compiled now. The flag is put back first, since V8 refuses bytecode made under other flags.
  setFlagsFromString("--no-lazy");
  const script = scriptOf(path);
  setFlagsFromString("--lazy");
  writeFileSync(join(chunks, bytecodeDir, basename(path)), script.createCachedData());
}

// The package's export, for a user's own tests. A kind that the command loads gets the running copy through the hooks.
const [, { exports: names }] = Object.entries(bundles[0].metafile.outputs).find(([path]) =>
  path.endsWith("/library.js"),
);
writeFileSync(
  join(outdir, "library.mjs"),
  `import all from "./chunks/library.js";\nexport const { ${names} } = all;\n`,
);
cpSync(join(import.meta.dirname, "graph/library/hooks.cjs"), join(chunks, "hooks.cjs"));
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
