// Settles each parameter from its flag, its variable, what is remembered and its default.
import { readdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { Mistake, messageOf } from "../model/errors.ts";
import { asText, canonical, isList, isObject, type Json, type JsonObject, sha256 } from "../model/json.ts";
import { isExact, parseExactly } from "../model/numbers.ts";
import type { Outcome } from "../model/outcome.ts";
import { many, type ParamDefinition, type ParamType, type Pipeline } from "../model/pipeline.ts";
import { suggest } from "../model/suggest.ts";
import { codeOf, fileNameFor, ifThere, readIfThere, writeAtomically } from "../services/fs.ts";

export interface Settled {
  readonly values: JsonObject;
  /** Those that were given or remembered, and so are worth showing. */
  readonly inForce: readonly { readonly name: string; readonly value: Json; readonly remembered: boolean }[];
  /** The subject parameter's value, or nothing. Of several such parameters, all but the first give `NAME=VALUE`. */
  readonly subject: string;
  /** The parameter that names the subject, and its word. Undefined if the pipeline has none. */
  readonly subjectFlag: readonly [name: string, word: string] | undefined;
  /** Nothing is remembered, so a later command must give every flag again. */
  readonly isAlone?: boolean;
  /** Throws unless it is beyond doubt which subject an outward action is for. */
  insistOnSubject(action: string): void;
  /** Keeps what is to be remembered, and returns a way to take that back. */
  remember(): () => void;
  /** The targets that the values taken from memory are `about`. */
  readonly watched: readonly string[];
  /** The remembered parameters that were about another value of this target. */
  lapsedBy(outcome: Outcome, wasRerun: boolean): readonly string[];
  /** Keeps this target's value as the one that the parameters `about` it were given for. Call it after `remember`. */
  bind(outcome: Outcome): void;
}

interface Memory {
  readonly format: 1;
  readonly subject: string;
  readonly values: JsonObject;
  /** For a parameter with `about`, a hash of the value that it was given for, once that is known. */
  readonly about: JsonObject;
}

const targetIn = ({ about }: ParamDefinition): string | undefined => about?.split(".")[0];

/** A hash of the part of a target's result that a parameter is about. */
function hashAbout(param: ParamDefinition, { target, record }: Outcome): string | undefined {
  if (!record || targetIn(param) !== target) return undefined;
  const fields = param.about?.split(".").slice(1) ?? [];
  const part = fields.reduce<Json | undefined>(
    (value, field) => (isObject(value) ? value[field] : undefined),
    record.value,
  );
  return fields.length === 0 || part === undefined ? record.result : sha256(canonical(part));
}

/** What a file remembers, or null if there is no such file. Throws a mistake if it cannot be trusted. */
function recall(path: string): Memory | null {
  const refuse = (fault: string) =>
    new Mistake({
      message: `The remembered parameters in ${path} ${fault}. Delete that file, and give the flags to be remembered again.`,
    });
  let stored: Json;
  try {
    const text = readIfThere(path);
    if (text === null) return null;
    stored = parseExactly(text);
  } catch (error) {
    throw refuse(codeOf(error) ? `cannot be read (${codeOf(error)})` : "are damaged");
  }
  const { format, subject, values, about }: JsonObject = isObject(stored) ? stored : {};
  if (typeof format === "number" && format !== 1) throw refuse(`have format ${format}, which this version cannot read`);
  if (format !== 1 || typeof subject !== "string" || !isObject(values)) throw refuse("are damaged");
  return { format, subject, values, about: isObject(about) ? about : {} };
}

function hasType(value: Json, type: ParamType): boolean {
  const isText = (item: Json) => typeof item === "string";
  if (type === "list") return isList(value) && value.every(isText);
  if (type === "map" || type === "path-map") return isObject(value) && Object.values(value).every(isText);
  return typeof value === (type === "path" ? "string" : type);
}

const truths: Readonly<Record<string, boolean>> = { true: true, yes: true, 1: true, false: false, no: false, 0: false };

/** A value from the words given for it, on top of an earlier one. Undefined if they forget it. */
function decode(
  name: string,
  param: ParamDefinition,
  words: readonly string[],
  base: string,
  earlier?: Json,
): Json | undefined {
  const refuse = (word: string, cure: string) => new Mistake({ message: `--${name} cannot be "${word}". ${cure}` });
  const chosen = (word: string): string => {
    if (param.choices && !param.choices.includes(word)) throw refuse(word, suggest(word, param.choices));
    return word;
  };
  const kept = words.slice(words.lastIndexOf("") + 1);
  const last = kept.at(-1);
  if (last === undefined) return undefined;
  switch (param.type ?? "string") {
    case "string":
      return chosen(last);
    case "path":
      return resolve(base, last);
    case "number":
      if (last.trim() === "" || Number.isNaN(Number(last))) throw refuse(last, "Give a number.");
      if (!isExact(last.trim())) {
        throw refuse(
          last,
          "That number cannot be kept exactly. Give another, or declare the parameter with type: string.",
        );
      }
      return Number(chosen(last));
    case "boolean":
      if (!Object.hasOwn(truths, last.toLowerCase())) throw refuse(last, "Give true or false.");
      return truths[last.toLowerCase()];
    case "list":
      return kept
        .flatMap((word) => word.split(",").map((item) => item.trim()))
        .filter(Boolean)
        .map(chosen);
    case "map":
    case "path-map": {
      const entries = new Map(isObject(earlier) && kept.length === words.length ? Object.entries(earlier) : []);
      for (const word of kept) {
        const [, where, value] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
        if (where === undefined) throw refuse(word, "Write WHERE=VALUE.");
        if (value) entries.set(where, param.type === "map" ? value : resolve(base, value.replace(/^~(?=\/)/, homedir)));
        else entries.delete(where);
      }
      return entries.size > 0 ? Object.fromEntries(entries) : undefined;
    }
  }
}

function fromVariable(name: string, param: ParamDefinition): Json | undefined {
  const text = param.env && process.env[param.env]?.trim();
  try {
    return text ? decode(name, param, param.type === "list" ? text.split(/\s+/) : [text], ".") : undefined;
  } catch (error) {
    throw new Mistake({ message: messageOf(error).replace(`--${name}`, `${param.env} (--${name})`) });
  }
}

export function defaultOf(name: string, param: ParamDefinition, base: string): Json {
  const written = param.default;
  const words = isObject(written)
    ? Object.entries(written).map(([where, value]) => `${where}=${asText(value)}`)
    : many(written).map(asText);
  const unset = { string: null, path: null, number: null, boolean: false, list: [], map: {}, "path-map": {} }[
    param.type ?? "string"
  ];
  return decode(name, param, words, base) ?? unset;
}

/** The parameters of a command for targets with `subject: false`, which recalls nothing and keeps nothing. */
export function settleAlone(pipeline: Pipeline, given: ReadonlyMap<string, readonly string[]>, goal: string): Settled {
  const params = Object.entries(pipeline.params ?? {});
  const [name] =
    params.find(([name, param]) => (param.subject || param["names-subject"]) && given.get(name)?.at(-1)) ?? [];
  if (name) throw new Mistake({ message: `${goal} does not take --${name}. Leave that flag out.` });
  const plain = params.map(([name, param]) => [name, { ...param, subject: false, remember: false }]);
  return { ...settleParams({ ...pipeline, params: Object.fromEntries(plain) }, given), isAlone: true };
}

/** The parameter and the word that name a subject. */
export function flagOfSubject({ params = {} }: Pipeline, subject: string): Settled["subjectFlag"] {
  const [first, ...others] = Object.keys(params).filter((name) => params[name]?.subject);
  const other = others.find((name) => subject.startsWith(`${name}=`));
  return other ? [other, subject.slice(other.length + 1)] : first === undefined ? undefined : [first, subject];
}

/**
 * Joins the words on the command line with what is remembered and the defaults. What is remembered of the `lapsed`
 * parameters is left out. Throws a mistake on a bad value.
 */
export function settleParams(
  pipeline: Pipeline,
  given: ReadonlyMap<string, readonly string[]>,
  lapsed: ReadonlySet<string> = new Set(),
): Settled {
  const params = Object.entries(pipeline.params ?? {});
  const subjectParam = params.find(([, param]) => param.subject);
  const memoryDir = join(pipeline.state, "params", fileNameFor(subjectParam?.[0] ?? "all"));
  const memoryPath = (subject: string) => join(memoryDir, "subjects", `${fileNameFor(subject)}.json`);
  const currentPath = join(memoryDir, "current.json");

  const spelled = params.flatMap(([name, param]) => {
    const words = given.get(name);
    if (words && param.subject) {
      const word = asText(decode(name, param, words, "."));
      return [{ name, subject: word && name !== subjectParam?.[0] ? `${name}=${word}` : word }];
    }
    const found = param["names-subject"] && new RegExp(param["names-subject"]).exec(words?.at(-1) ?? "")?.[1];
    return found ? [{ name, subject: found }] : [];
  });
  if (new Set(spelled.map(({ subject }) => subject)).size > 1) {
    const claims = spelled.map(({ name, subject }) => `--${name} is for ${subject.replace("=", " ") || "none"}`);
    throw new Mistake({ message: `${claims.join(", but ")}. Leave one out.` });
  }
  const subject = spelled[0]?.subject ?? (subjectParam && recall(currentPath)?.subject) ?? "";
  const subjectFlag = flagOfSubject(pipeline, subject);
  const memory = params.some(([, param]) => param.remember) ? recall(memoryPath(subject)) : null;
  const earlier = Object.fromEntries(Object.entries(memory?.values ?? {}).filter(([name]) => !lapsed.has(name)));

  const values: Record<string, Json> = {};
  const toKeep: Record<string, Json> = {};
  const about: Record<string, Json> = {};
  /** The parameters with `about` of which some part comes from memory. */
  const carried: [string, ParamDefinition][] = [];
  const inForce: Settled["inForce"][number][] = [];
  for (const [name, param] of params) {
    const words = param.subject ? [name === subjectFlag?.[0] ? subjectFlag[1] : ""] : given.get(name);
    const remembered = param.remember && Object.hasOwn(earlier, name) ? earlier[name] : undefined;
    const type = param.type ?? "string";
    if (!words && remembered !== undefined && !hasType(remembered, type)) {
      throw new Mistake({
        message: `The --${name} remembered in ${memoryPath(subject)} is not a ${type}. Give --${name} again, or delete that file.`,
      });
    }
    const value = words ? decode(name, param, words, ".", remembered) : (fromVariable(name, param) ?? remembered);
    values[name] = value ?? defaultOf(name, param, pipeline.dir);
    if (value === undefined) continue;
    const kept = words ? value : remembered;
    if (param.remember && !param.subject && kept !== undefined) toKeep[name] = kept;
    if (
      param.about &&
      remembered !== undefined &&
      (!words || canonical(value) !== canonical(decode(name, param, words, ".") ?? null))
    ) {
      carried.push([name, param]);
      about[name] = memory?.about[name] ?? null;
    }
    inForce.push({ name, value, remembered: param.subject ? spelled.length === 0 : value === remembered && !words });
  }

  const save = (path: string) =>
    writeAtomically(path, JSON.stringify({ format: 1, subject, values: toKeep, about } satisfies Memory));

  return {
    values,
    watched: [...new Set(carried.flatMap(([, param]) => targetIn(param) ?? []))],
    lapsedBy(outcome, wasRerun) {
      // Where it was never noted what a value is about, any new result of that target ends it.
      const isNew =
        outcome.state === "built" && (wasRerun || outcome.changes?.some(({ name }) => name.startsWith("with ")));
      return carried.flatMap(([name, param]) => {
        const now = hashAbout(param, outcome);
        return now && (about[name] ? about[name] !== now : isNew) ? name : [];
      });
    },
    bind(outcome) {
      const found = params.flatMap(([name, param]) => {
        const now = Object.hasOwn(toKeep, name) && !about[name] && hashAbout(param, outcome);
        return now ? [[name, now] as const] : [];
      });
      if (found.length === 0) return;
      Object.assign(about, Object.fromEntries(found));
      save(memoryPath(subject));
    },
    inForce,
    subject,
    subjectFlag,
    insistOnSubject(action) {
      if (!subjectFlag || spelled.length > 0) return;
      const known = (ifThere(() => readdirSync(join(memoryDir, "subjects"))) ?? [])
        .filter((file) => file.endsWith(".json"))
        .flatMap((file) => recall(join(memoryDir, "subjects", file))?.subject || [])
        .sort();
      if (known.length < 2) return;
      const flag = `--${subjectFlag[0]}`;
      throw new Mistake({
        message: `${action} needs ${flag} spelled out, since you have worked on ${known.join(", ")}. For the latest, add ${flag} ${subjectFlag[1] || "''"}.`,
      });
    },
    remember() {
      const isGiven = params.some(([name, param]) => given.has(name) && (param.remember || param.subject));
      if (!isGiven && lapsed.size === 0) return () => {};
      const undos = [memoryPath(subject), currentPath].map((path) => {
        const before = readIfThere(path);
        save(path);
        return () => (before === null ? rmSync(path, { force: true }) : writeAtomically(path, before));
      });
      return () => undos.forEach((undo) => void undo());
    },
  };
}
