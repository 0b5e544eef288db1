// Takes out of a warning what differs between two builds of the same code.

const anyOf = (patterns: readonly RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"), "g");

/** The random part of a temporary file's name, as GCC, NVCC, Clang, Intel's compilers and CMake make them. */
const TEMPORARY = anyOf([
  /(?<=\/cc)\w{6}(?=\.(?:[os]|ii?|res|ltrans\d*|lto|debug|cdtor)\b)/,
  /(?<=tmpxft_)[\da-f_-]+/,
  /(?<=\w-)[\da-f]{6}(?=\.(?:o|s|bc|out|spv|cubin|hipfb)\b)/,
  /(?<=\/(?:ifx|ifort|icx|icpx|icpc|nvc\+\+|nvfortran)-?)(?=[a-z]{0,20}[A-Z\d])\w{6,20}(?=[./])/,
  /(?<=\/TryCompile-)\w{6}|(?<=cmTC_)[\da-f]{5}/,
]);

const IN_MESSAGE = anyOf([
  // Line numbers, as in `(lambda at a.cpp:9:2)`.
  /(?<=\.\w{1,4})(?::\d+){1,2}|(?<=\bline )\d+/,
  // NVCC names what is local to a file after hashes and a process id, and a mangled name begins with its length:
  // `43_GLOBAL__N__0d86fad1_7_eddy_cu_5c1e09aa_811`.
  /\d{1,3}(?=_GLOBAL__N_|_INTERNAL_)|(?<=__nv_static_)\d+/,
  /(?<=_GLOBAL__N__|_INTERNAL_)(?:[\da-f]{8}|\d+)|(?<=_)[\da-f]{8}(?=_\d+_)/,
  /(?<=_(?:cu|cpp|cxx|cc|c|ii)_)[\da-f]{8}(?:_\d+)?/,
  // LLVM's and GCC's suffixes for local symbols and for clones, and GCC's numbers for its temporaries.
  /(?<=\.(?:llvm|intern|static|anon|__uniq)\.|__(?:intern|static)__|__hip_(?:cuid|fatbin|gpubin_handle)_)[\da-f]+/,
  /(?<=\.(?:lto_priv|constprop|isra|part)\.|\bD\.|\.ltrans)\d+/,
  // OpenMP's offloaded regions are named after their file's device and inode, and their line.
  /(?<=__omp_offloading_)[\da-f]+_[\da-f]+|(?<=__omp_offloading_\w{1,300}_l)\d+/,
  TEMPORARY,
]);

/** For a temporary file, the part of its name that is the same in every build, whatever TMPDIR was. */
export function steadyPath(path: string): string {
  const steady = path.replace(TEMPORARY, "");
  return steady === path ? path : steady.slice(steady.lastIndexOf("/") + 1);
}

/** The message as it is compared. Which quotes a compiler prints depends on the locale. */
export const steadyMessage = (message: string): string =>
  message
    .replace(/(?<![\w>.])\/[^\s:,'"’)]+/g, steadyPath)
    .replace(IN_MESSAGE, "")
    .replace(/[‘’“”`"\ufffd]/g, "'")
    .replace(/\s+/g, " ");
