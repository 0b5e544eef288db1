// How each tool spells a warning. Every pattern here must take time in proportion to its line, whatever the line holds.

export interface Place {
  /** As the tool printed it. */
  readonly path: string | null;
  readonly line: number | null;
}

export interface Warning extends Place {
  /** Its first line; empty if it has not begun on the line that announces the warning. */
  readonly message: string;
  readonly flag: string | null;
  /**
   * Only CMake's warnings have this: the message's first paragraph. Where CMake breaks the first line depends on the
   * length of the paths in it.
   */
  readonly paragraph?: string;
  /** For a relative path: the directory in which the tool ran, if the log tells. */
  readonly dir?: string;
}

/** Found in the raw bytes of every line that means something to this file. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour or an odd space may come between a lone place and its newline
export const CUE: RegExp = /arning|WARNING|remark|-W-\d|\d: *[\n\x1b\x80-\xff]/;

const LONGEST_PATH = 4096;
const NOWHERE: Place = { path: null, line: null };

/** The word that most tools put between the place and the message. */
const SEVERITY = /(?:^| )(?:#|command line )?([Ww]arning|remark)(?: (#\d+(?:-D)?))? *:/;

const GCC_PLACE = /^(.+?):(\d+)(?:[:.]\d+(?:-\d+)?)?:$/;
/** NVCC, ifx, ifort and icpc. */
const EDG_PLACE = /^(.+)\((\d+)(?:, ?\d+)?\)(?::| \(col\. \d+\):|: \(col\. \d+\))$/;
const NVHPC_PLACE = /^"([^"]+)", line (\d+):$/;
/** ld and gold without debugging information: `a.c:(.text+0x10):` and `a.o:a.c:function main:`. */
const SECTION_PLACE = /^(?:[^:]+:)??([^:]+):(?:\(\.|function )/;
const FILE_PLACE = /^(.+\.(?:[ch](?:c|pp|xx)?|cuh?|f(?:90)?)):$/i;
/** `cc1plus:`, `/usr/bin/ld:`, `<command-line>:`, or one of CUDA's tools, whose files are temporary. */
const TOOL =
  /^(?:[\w.+/-]+|\/[^:]+|<[\w -]+>):$|^(?:nvcc|ptxas|nvlink|fatbinary|cicc)(?:$| [^;]+;$)|^LLVM(?: gold plugin)?:?$/;
const LINKER = /^(?:[^:]*[/-])?ld(?:\.\w+)?: /;

/** Source code, commands and other diagnostics, which may quote a warning. */
const QUOTATION = /^(?:[\s#![*]|\/[/*] |[+-]+ |In file included )|"|: (?!\(col)| \| /;
/** Programs that warn in the same form but compile nothing, and their inputs. */
const BYSTANDER =
  /(?:^|\/)(?:g?make|ninja|(?:ba|da|z)?sh|perl|python[\d.]*|git|tar|e?grep|configure|libtool|aclocal|auto(?:make|conf|reconf)|(?:GNU)?[Mm]akefile(?:\d|\.\w+)?):|\.(?:make|mk|ninja|py|sh|ac|am|m4):/;

/** LLVM's back end puts the place after the word: `warning: a.cpp:9:2: …`, or `warning: <unknown>:0:0: …`. */
const LATE_PLACE = /^(<[\w -]+>|[^:'"]+\.\w+):(\d+)(?::\d+)?: /;
/** What compilers and linkers speak of, and git, ssh and Python's tools do not. */
const COMPILERS_WORDS =
  /\b(?:kernel|loop|function|subroutine|symbol|variable ['‘"]|stack|frame size|register(?:s|\b)|spill|(?:local|shared|scratch|private) memory|occupancy|inlin|vectori[sz]|unroll|optimi[sz]|link(?:ing|er)|LTO\b|LLVM|bitcode|debug (?:info|map)|DWARF|triple|data ?layout|module flag|instruction|intrinsic|relocation|profile data|architecture|target feature|processor|floating|precision|arithmetic|OpenMP|offload|SYCL|SPIR|SIMD|recompil)/i;
/** A name in quotes, a path or an address, which may hold any word. */
const NAMES = /(?<=['‘"`])[^\s'‘’"`]+|(?<!\S)[^\s/]*\/\S*/g;

const CMAKE = /^CMake (?:Deprecation )?Warning(?: \(\w+\))?(?: (?:at|in) (.+?)(?::(\d+)(?: \(\w+\))?)?)?:$/;
const CRAY = /^(\w+-\d+) [\w+]+: WARNING\b(?:[^=]*= (.+?)(?:, Line = (\d+).*)?$)?/s;
const NVHPC_NUMBERED = /^((?:NV|PG)[\w+]+-W-\d+)-(.*)/s;
const NVHPC_FILE = / \(([^():]+(?:\([^()]*\)[^():]*)?): (\d+)(?:, \d+)*\)$| \((\/[^()]+)\)$/;
/** The drivers of NVHPC, and Kokkos's wrapper of NVCC. */
const DRIVER = /^(?:(?:nv|pg)[\w+]+-Warning-|nvcc_wrapper - \*warning\* )(.*)/s;

/** The warning that this line announces, if any. `above` is where gfortran last pointed. */
export function warningIn(text: string, above: Place | null): Warning | null {
  return commonForm(text, above) ?? cmakeForm(text) ?? crayForm(text) ?? nvhpcForm(text);
}

/** The place, if the line holds nothing else: gfortran prints it some lines above the message. */
export function lonePlace(text: string): Place | null {
  return text.endsWith(":") && !QUOTATION.test(text) ? placeBy(GCC_PLACE, text) : null;
}

/** Whether this is the message, of any severity, that belongs to a lone place. */
export const usesLonePlace = (text: string): boolean => /^(?:Warning|(?:Fatal )?Error|[Nn]ote):/.test(text);

function commonForm(text: string, above: Place | null): Warning | null {
  const severity = SEVERITY.exec(text);
  if (!severity) return null;
  const [spelled, word, number] = severity;
  const head = text.slice(0, severity.index);
  // Intel's remarks are warnings by another name; Clang's are reports on optimisation.
  if (word === "remark" && !number && !EDG_PLACE.test(head)) return null;

  let message = text.slice(severity.index + spelled.length).trim();
  let flag = number ?? null;
  const bracket = message.endsWith("]") ? message.lastIndexOf(" [") : -1;
  const tag = bracket < 0 ? "" : message.slice(bracket + 2, -1);
  if (/^-(?:[Wf]|pedantic)/.test(tag) || (head.startsWith('"') && /^[a-z]\w+$/.test(tag))) {
    flag ??= tag;
    message = message.slice(0, bracket).trimEnd();
  }

  let place: Place | null;
  if (head) place = placeOf(head);
  else if (text.startsWith(" ")) place = null;
  else if (word === "Warning" && above) place = above;
  else {
    const late = LATE_PLACE.exec(message);
    if (late && !BYSTANDER.test(late[0])) [place, message] = [placeAt(late[1], late[2]), message.slice(late[0].length)];
    // git, ssh and Python also begin lines with the bare word, so only the message tells who speaks.
    else place = flag || COMPILERS_WORDS.test(message.replace(NAMES, "")) ? NOWHERE : null;
  }
  return place && { path: place.path, line: place.line, message, flag };
}

function placeOf(head: string): Place | null {
  if (head.startsWith('"')) return placeBy(NVHPC_PLACE, head);
  if (QUOTATION.test(head)) {
    const linker = /^\S/.test(head) && LINKER.exec(head);
    return linker ? (fileOf(head.slice(linker[0].length)) ?? NOWHERE) : null;
  }
  return BYSTANDER.test(head) ? null : (fileOf(head) ?? (TOOL.test(head) ? NOWHERE : null));
}

const fileOf = (head: string): Place | null =>
  placeBy(GCC_PLACE, head) ?? placeBy(EDG_PLACE, head) ?? placeBy(SECTION_PLACE, head) ?? placeBy(FILE_PLACE, head);

function placeBy(pattern: RegExp, text: string): Place | null {
  const found = pattern.exec(text);
  return found && placeAt(found[1], found[2]);
}

/** Neither `<built-in>` nor a name too long for any file system is a file. */
const placeAt = (path: string | undefined, line: string | undefined): Place =>
  !path || path.startsWith("<") || path.length > LONGEST_PATH ? NOWHERE : { path, line: line ? Number(line) : null };

function cmakeForm(text: string): Warning | null {
  const found = CMAKE.exec(text);
  return found && { ...placeAt(found[1], found[2]), message: "", flag: null, paragraph: "" };
}

function crayForm(text: string): Warning | null {
  const found = CRAY.exec(text);
  return found && { ...placeAt(found[2], found[3]), message: "", flag: found[1] ?? null };
}

function nvhpcForm(text: string): Warning | null {
  const [, flag = null, said = DRIVER.exec(text)?.[1]] = NVHPC_NUMBERED.exec(text) ?? [];
  if (said === undefined) return null;
  const file = NVHPC_FILE.exec(said);
  return { ...placeAt(file?.[1] ?? file?.[3], file?.[2]), message: said.slice(0, file?.index).trim(), flag };
}
