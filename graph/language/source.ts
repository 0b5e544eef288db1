// Reads YAML into plain data within limits, and finds the line and column of a mistake.
import {
  CST,
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  type Node,
  parseDocument,
  type YAMLError,
} from "yaml";
import { Mistake, type Place } from "../model/errors.ts";
import { isObject, type Json } from "../model/json.ts";
import { inexact, isExact } from "../model/numbers.ts";
import { limits, many, type Source } from "../model/pipeline.ts";
import { quietly } from "../services/fs.ts";
import { pickedBy } from "./template.ts";

function mistakeAt({ file, text }: Source, offset: number, message: string): Mistake {
  const before = text.slice(0, offset).split("\n");
  const column = (before.at(-1)?.length ?? 0) + 1;
  const start = offset - column + 1;
  const line = (text.slice(start, start + 2000).split("\n")[0] ?? "").trimEnd().replaceAll("\t", " ");
  const skipped = Math.max(0, column - 80);
  const excerpt = `    ${line.slice(skipped, skipped + 120)}\n    ${"^".padStart(column - skipped)}`;
  return new Mistake({ message: `${file}:${before.length}:${column}: ${message}\n${excerpt}` });
}

// Repeated keys are found while converting, since the library's own check takes quadratic time.
const parse = (text: string): Document.Parsed => parseDocument(text, { uniqueKeys: false, prettyErrors: false });

const tooMany = `with its aliases written out, the file has over ${limits.nodes} values. Use for: to repeat targets.`;
const tooDeep = `this is nested more than ${limits.depth} deep. Flatten it.`;

/** Where a text is nested so far past the limit that parsing it would take long, or -1. Quoted brackets count too. */
function abyssIn(text: string): number {
  let depth = 0;
  for (const { 0: sign, index } of text.matchAll(/[[\]{}]|(?:[-?] ){500}/g)) {
    depth = sign.length > 1 ? Number.POSITIVE_INFINITY : "[{".includes(sign) ? depth + 1 : Math.max(0, depth - 1);
    if (depth > 5000) return index;
  }
  return -1;
}

/** Where a text has listed more values than the limit, or -1. Parsing that many would take seconds and a gigabyte. */
function excessIn(text: string): number {
  if (text.length < limits.nodes) return -1;
  let [values, offset] = [0, 0];
  for (const token of new Lexer().lex(text)) {
    if (token !== CST.SCALAR) offset += token.length;
    if ([",", ":", "-"].includes(token) && ++values > limits.nodes) return Math.min(offset, text.length);
  }
  return -1;
}

function explain(error: YAMLError, text: string): string {
  const [offset] = error.pos;
  const line = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1)[0] ?? "";
  if (error.code === "TAB_AS_INDENT" || /^ *\t/.test(line)) return "a tab indents this line. Indent with spaces.";
  if (error.code === "MULTIPLE_DOCS") return "a pipeline is one YAML document. Remove this ---.";
  if (error.code === "RESOURCE_EXHAUSTION") return tooDeep;
  const cure = line.includes("${{")
    ? "Put quotes around text that holds ${{ }} inside [ ] or { }."
    : "Check the indentation, and quote text that holds a colon, a bracket or a quote.";
  return `${error.message.replace(/\.$/, "")}. ${cure}`;
}

/** Whether a scalar here is text, so that `3.10`, `007` and `true` must stay as they were written. */
function keepsSpelling(place: Place, value: unknown): boolean {
  const [section, , key] = place;
  if (section === "params") return key === "choices" || (key === "default" && typeof value === "number");
  if (section === "vars") return typeof value === "number";
  if (section !== "targets" && section !== "templates") return false;
  return key === "for"
    ? typeof value === "number"
    : ["run", "env", "inputs", "send", "outputs", "dir"].includes(String(key));
}

/**
 * One mapping for a `pick`, or for a list of picks and mappings, so that it is checked and merged like any other.
 * Anything else is left for the Schema to refuse.
 */
function withPicks(written: Json): Json {
  if (isObject(written)) return written;
  const parts = many<Json>(written).map((part) => (typeof part === "string" ? quietly(() => pickedBy(part)) : part));
  return parts.length > 0 && parts.every(isObject) ? Object.assign({}, ...parts) : written;
}

/** The file's data. Throws a mistake if it is not YAML, repeats a key or passes a limit. */
export function readYaml(source: Source): Json {
  const abyss = abyssIn(source.text);
  if (abyss >= 0) throw mistakeAt(source, abyss, tooDeep);
  const excess = excessIn(source.text);
  if (excess >= 0) throw mistakeAt(source, excess, tooMany);
  const document = parse(source.text);
  const [error] = document.errors;
  if (error) throw mistakeAt(source, error.pos[0], explain(error, source.text));
  const anchors = new Map<string, Node>();
  const aliased = new Map<Node, Node | undefined>();
  const place: (string | number)[] = [];
  let nodes = 0;
  let characters = 0;
  const convert = (node: Node | null): Json => {
    if (!node) return null;
    const refuse = (message: string, at: Node = node) => mistakeAt(source, at.range?.[0] ?? 0, message);
    if (++nodes > limits.nodes) throw refuse(tooMany);
    if (place.length > limits.depth) throw refuse(tooDeep);
    if (node.tag && !node.tag.startsWith("tag:yaml.org")) {
      throw refuse("YAML takes the ! before this for a tag, and drops it. Put quotes around text that starts with !.");
    }
    if (isAlias(node)) {
      if (!aliased.has(node)) aliased.set(node, anchors.get(node.source));
      const anchored = aliased.get(node);
      if (!anchored) throw refuse(`*${node.source} names no anchor above it. If it is a glob, put quotes around it.`);
      return convert(anchored);
    }
    if (node.anchor && !aliased.has(node)) {
      anchors.set(node.anchor, node);
      aliased.set(node, node);
    }
    if (isScalar(node)) {
      const { value, source: spelling = "" } = node;
      characters += spelling.length;
      if (characters > limits.characters) {
        throw refuse(
          `with its aliases written out, the file has over ${limits.characters / 2 ** 20} MiB of text. Move scripts to files.`,
        );
      }
      if (value === null || typeof value === "string") return value;
      if (!keepsSpelling(place, value)) {
        if (typeof value === "number" && !isExact(spelling, value)) throw refuse(`${inexact(spelling)}.`);
        return value as Json;
      }
      const plainNumber = typeof value === "number" && String(value) === spelling;
      return plainNumber && (place[0] === "vars" || place[2] === "for" || place[2] === "default") ? value : spelling;
    }
    const below = (step: string | number, child: unknown): Json => {
      place.push(step);
      const value = convert(child as Node | null);
      place.pop();
      return value;
    };
    if (isSeq(node)) return node.items.map((item, index) => below(index, item));
    const own = new Map<string, Json>();
    const merged: [string, Json][] = [];
    for (const { key, value } of isMap(node) ? node.items : []) {
      if (!isScalar(key)) throw refuse("a key must be plain text. Put quotes around text that holds ${{ }}.");
      const name = key.source ?? String(key.value);
      if (own.has(name)) throw refuse(`${name} appears twice here. Remove or rename one.`, key);
      const takesPicks = place[0] !== "vars" && /^(env|with|adopt,with)$/.test([...place.slice(2), name].join());
      if (name !== "<<") own.set(name, takesPicks ? withPicks(below(name, value)) : below(name, value));
      else if (isScalar(value) && value.value !== null) throw refuse("<< takes a mapping or an alias of one.", key);
      else
        merged.unshift(
          ...[convert(value as Node)]
            .flat()
            .reverse()
            .flatMap((each) => Object.entries(each ?? {})),
        );
    }
    return Object.fromEntries([...merged, ...own]);
  };
  return convert(document.contents);
}

/** Gives a mistake the line and column of its place, or of the nearest place above it that was written. */
export function locate(source: Source, { message, at }: Mistake): Mistake {
  if (!at) return new Mistake({ message });
  const document = parse(source.text);
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of at) {
    if (isAlias(node)) node = node.resolve(document);
    // A mapping may have been written as a list of its parts.
    const pairs = (isSeq(node) ? node.items : [node]).flatMap((part) => (isMap(part) ? part.items : []));
    const pair = pairs.findLast(({ key }) => isScalar(key) && key.source === step);
    const item = isSeq(node) && typeof step === "number" ? node.items[step] : undefined;
    if (!pair && !item) break;
    offset = ((pair?.key ?? item) as Node).range?.[0] ?? offset;
    node = pair ? pair.value : item;
  }
  return mistakeAt(source, offset, message);
}
