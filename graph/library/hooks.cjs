// Has Node import a user's task kind from the texts that entered its key, and "omega-pipeline" from the running program.
// It is copied beside the bundle as it is, since Node may load it on another thread, and a chunk has no `import()`.
const Module = require("node:module");
const { pathToFileURL } = require("node:url");

const libraryUrl = "omega-pipeline:library";
/** @type {Map<string, string>} Texts by URL. */
const served = new Map();

/** @param {[string, string][]} texts */
function initialize(texts) {
  for (const [url, text] of texts) served.set(url, text);
}

/** @param {string} specifier @param {{ parentURL?: string }} context @param {Function} next */
function resolve(specifier, context, next) {
  if (specifier === "omega-pipeline") return { url: libraryUrl, shortCircuit: true };
  if (served.has(specifier)) return { url: specifier, shortCircuit: true };
  if (!served.has(context.parentURL ?? "") || !/^(\.{0,2}\/|file:)/.test(specifier)) return next(specifier, context);
  const url = new URL(specifier, context.parentURL).href;
  if (served.has(url)) return { url, shortCircuit: true };
  throw new Error(`${specifier} would not enter the key. Import it by a path that is written out, in plain quotes`);
}

/** @param {string} url @param {object} context @param {Function} next */
function load(url, context, next) {
  if (!served.has(url)) return next(url, context);
  return { source: served.get(url), format: url.endsWith(".json") ? "json" : "module", shortCircuit: true };
}

/** @param {[string, string][]} files Paths and texts. The first is imported. @param {object} library */
function importFrom(files, library) {
  Reflect.set(globalThis, Symbol.for(libraryUrl), library);
  /** @type {[string, string][]} */
  const texts = files.map(([path, text]) => [pathToFileURL(path).href, text]);
  texts.push([libraryUrl, `export const { ${Object.keys(library)} } = globalThis[Symbol.for("${libraryUrl}")];`]);
  if (texts.some(([url]) => !served.has(url))) {
    const registerHooks = Reflect.get(Module, "registerHooks");
    if (!registerHooks) Module.register(pathToFileURL(__filename), { data: texts });
    else if (served.size === 0) registerHooks({ resolve, load });
    initialize(texts);
  }
  return import(texts[0][0]);
}

module.exports = { initialize, resolve, load, importFrom };
