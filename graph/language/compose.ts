// Makes one pipeline of its files and templates, and remembers where each part of it was written.

import { Mistake, messageOf, type Place } from "../model/errors.ts";
import { isList, isObject, type Json, type JsonObject } from "../model/json.ts";
import { limits, type Source, selectorKeys } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import type { Layer } from "./includes.ts";
import { withNames } from "./let.ts";
import { locate } from "./source.ts";
import { asCondition } from "./template.ts";

/** A value, and where it was written. */
interface Part {
  readonly value: Json | undefined;
  readonly source: Source;
  readonly place: Place;
  /** The members of a value that was put together from several places. */
  readonly members?: ReadonlyMap<string | number, Part> | undefined;
}

const sections = ["params", "vars", "hosts", "templates", "targets"];

/** Under these keys of a target, one text stands for a list of one. */
const listKeys: readonly string[] = [...selectorKeys, "recalls", "inputs", "outputs", "tools", "pass-env", "send"];

function member(part: Part, step: string | number): Part {
  const { value, source, place, members } = part;
  const found = Object.hasOwn(Object(value), step) ? (value as JsonObject)[step] : undefined;
  return members?.get(step) ?? { value: found, source, place: [...place, step] };
}

const fieldsOf = (part: Part): [string, Part][] =>
  isObject(part.value) ? Object.keys(part.value).map((key) => [key, member(part, key)]) : [];

const itemsOf = (part: Part): Part[] =>
  isList(part.value) ? part.value.map((_, index) => member(part, index)) : part.value === undefined ? [] : [part];

const mapping = (at: Part, members: ReadonlyMap<string, Part>): Part => ({
  ...at,
  members,
  value: Object.fromEntries([...members].map(([key, { value }]) => [key, value as Json])),
});

const mistakeIn = ({ source, place }: Part, message: string): Mistake =>
  locate(source, new Mistake({ message, at: place }));

const appended = (base: Part, over: Part): Part => {
  const items = [...itemsOf(base), ...itemsOf(over)];
  return { ...over, members: new Map(items.entries()), value: items.map(({ value }) => value as Json) };
};

/** Mappings merge, lists append, and the rest is replaced. At a target's top level, null takes a key away. */
function merged(base: Part, over: Part, isTarget = false): Part {
  if (isList(base.value) && isList(over.value)) return appended(base, over);
  if (!isObject(base.value) || !isObject(over.value)) return over;
  const fields = new Map(fieldsOf(base));
  for (const [key, part] of fieldsOf(over)) {
    const before = fields.get(key);
    if (!before) fields.set(key, part);
    else if (isTarget && part.value === null) fields.delete(key);
    else fields.set(key, isTarget && listKeys.includes(key) ? appended(before, part) : merged(before, part));
  }
  return mapping(over, fields);
}

/** A target with the names of its `let` written out. */
function withoutLet(target: Part): Part {
  const names = member(target, "let");
  if (names.value === undefined) return target;
  const odd = isObject(names.value)
    ? fieldsOf(names).find(([, { value }]) => value && typeof value === "object")?.[1]
    : names;
  if (odd) throw mistakeIn(odd, "let maps each name to text, a number or an expression.");
  const writtenOut = ([key, part]: [string, Part]): [string, Part] => {
    const { value = null } = part;
    const isCondition = (key === "if" || key === "always") && typeof value === "string";
    try {
      return [key, { ...part, value: withNames(isCondition ? asCondition(value) : value, names.value as JsonObject) }];
    } catch (error) {
      throw mistakeIn(names, messageOf(error));
    }
  };
  const fields = fieldsOf(target).filter(([key]) => key !== "let");
  return mapping(target, new Map(fields.map(writtenOut)));
}

/** The templates that a part extends, each once and after those that it extends itself. */
function ancestorsOf(part: Part, templates: Part, chain: readonly string[] = [], found = new Map<string, Part>()) {
  for (const written of itemsOf(member(part, "extends"))) {
    const name = written.value;
    if (typeof name !== "string") throw mistakeIn(written, "extends takes a template's name, or a list of them.");
    const template = member(templates, name);
    if (template.value === undefined)
      throw mistakeIn(written, `${name} is not a template. ${suggest(name, Object.keys(templates.value ?? {}))}`);
    if (!isObject(template.value)) throw mistakeIn(template, `${name} must be a mapping, with keys of a target.`);
    if (chain.includes(name)) {
      const ring = [...chain.slice(chain.indexOf(name)), name].join(" -> ");
      throw mistakeIn(written, `these templates extend each other: ${ring}. Remove one extends.`);
    }
    if (chain.length >= limits.depth)
      throw mistakeIn(written, `templates are nested over ${limits.depth} deep. Flatten them.`);
    if (!found.has(name)) ancestorsOf(template, templates, [...chain, name], found).set(name, template);
  }
  return found;
}

/** The entries of one section by name. A later file's replace an earlier one's, and its new targets come first. */
function sectionOf(files: readonly Part[], name: string): Part | undefined {
  const parts = files.map((file) => member(file, name)).filter(({ value }) => value !== undefined);
  const faulty = parts.find(({ value }) => !isObject(value));
  if (faulty || parts.length < 2) return faulty ?? parts[0];
  return parts.reduce((earlier, later) => {
    const [old, own] = [new Map(fieldsOf(earlier)), fieldsOf(later)];
    return mapping(later, new Map([...own.filter(([key]) => name === "targets" && !old.has(key)), ...old, ...own]));
  });
}

function withTemplates(targets: Part, templates: Part): Part {
  for (const [name, template] of fieldsOf(templates)) ancestorsOf(template, templates, [name]);
  let size = 0;
  const extended = ([name, target]: [string, Part]): [string, Part] => {
    if (member(target, "extends").value === undefined) return [name, withoutLet(target)];
    const whole = [...ancestorsOf(target, templates).values(), target].reduce((base, over) => merged(base, over, true));
    size += JSON.stringify(whole.value).length;
    if (size > limits.characters) {
      const most = `${limits.characters / 2 ** 20} MiB`;
      throw mistakeIn(
        target,
        `with its templates written out, the pipeline has over ${most}. Use for: to repeat targets.`,
      );
    }
    return [name, withoutLet(mapping(whole, new Map(fieldsOf(whole).filter(([key]) => key !== "extends"))))];
  };
  return isObject(targets.value) ? mapping(targets, new Map(fieldsOf(targets).map(extended))) : targets;
}

export interface Composed {
  /** The pipeline as one file without `extends`. Of the included files' `name`s, none counts. */
  readonly data: Json;
  /** Gives a mistake at a place in `data` the file, line and column where that was written. */
  locate(mistake: Mistake): Mistake;
}

/** Throws a mistake with its line. */
export function compose(layers: readonly Layer[]): Composed {
  const files = layers.map(({ source, data }): Part => ({ value: data, source, place: [] }));
  const top = files.at(-1) as Part;
  // Stray keys and other versions are kept, for the Schema to refuse.
  const isStray = ([key, { value }]: [string, Part]) => (key === "version" ? value !== 1 : key !== "name");
  const fields = new Map([...fieldsOf(top), ...files.flatMap(fieldsOf).filter(isStray)]);
  for (const name of sections) {
    const section = sectionOf(files, name);
    if (section) fields.set(name, section);
  }
  const targets = fields.get("targets");
  if (targets) fields.set("targets", withTemplates(targets, fields.get("templates") ?? member(top, "templates")));
  const root = mapping(top, fields);
  return {
    data: root.value as Json,
    locate: (mistake) => (mistake.at ? mistakeIn(mistake.at.reduce(member, root), mistake.message) : mistake),
  };
}
