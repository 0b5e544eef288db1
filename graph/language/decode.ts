// Decodes what a user wrote with a Schema, and explains what is wrong with it.

import * as Either from "effect/Either";
import * as ParseResult from "effect/ParseResult";
import type * as Schema from "effect/Schema";
import * as AST from "effect/SchemaAST";
import { Mistake, type Place } from "../model/errors.ts";
import { suggest } from "../model/suggest.ts";
import type { AnyTaskKind } from "../services/task.ts";

/** The alternatives that a schema allows, less null, with refinements and transformations peeled off. */
function alternatives(ast: AST.AST): readonly AST.AST[] {
  if (AST.isUnion(ast)) return ast.types.flatMap(alternatives);
  if (AST.isRefinement(ast) || AST.isTransformation(ast)) return alternatives(ast.from);
  return AST.isUndefinedKeyword(ast) || (AST.isLiteral(ast) && ast.literal === null) ? [] : [ast];
}

/** What one step into a value leads to; `*` and numbers step into lists. Empty when the schema does not say. */
export const stepInto = (shapes: readonly AST.AST[], step: string | number): readonly AST.AST[] =>
  shapes.flatMap(alternatives).flatMap((ast) => {
    if (AST.isTupleType(ast)) return ast.rest.map((element) => element.type);
    if (!AST.isTypeLiteral(ast)) return [];
    const named = ast.propertySignatures.filter((property) => property.name === step);
    return (named.length > 0 ? named : ast.indexSignatures).map((signature) => signature.type);
  });

/** The field names of records of these shapes, or null if they may have any. */
export function fieldNames(shapes: readonly AST.AST[]): readonly string[] | null {
  const records = shapes.flatMap(alternatives).filter(AST.isTypeLiteral);
  if (records.length === 0 || records.some((record) => record.indexSignatures.length > 0)) return null;
  return [...new Set(records.flatMap((record) => record.propertySignatures.map(({ name }) => String(name))))];
}

export const isListShape = (shapes: readonly AST.AST[]): boolean => shapes.flatMap(alternatives).some(AST.isTupleType);

/** What batch systems and other workflow tools call some of our keys. */
const otherWords = new Map([
  ["threads", ["cpus", "cores", "ncpus", "cpus-per-task"]],
  ["walltime", ["time", "runtime"]],
  ["queue", ["partition"]],
  ["memory", ["mem"]],
  ["run", ["shell", "script", "command"]],
  ["setup", ["modules"]],
]);

function explain(schema: AST.AST, issue: ParseResult.ArrayFormatterIssue): string {
  const path = issue.path as Place;
  const key = String(path.at(-1) ?? "this");
  const shapesAt = (steps: Place) => steps.reduce(stepInto, [schema]);
  if (issue._tag === "Missing") return `${key} is missing. Add it.`;
  if (issue._tag === "Unexpected") {
    const known = fieldNames(shapesAt(path.slice(0, -1))) ?? [];
    const meant = known.find((name) => otherWords.get(name)?.includes(key));
    return `${key} is not a key here. ${suggest(meant ?? key, known)}`;
  }
  const actual = /, actual (.*)$/s.exec(issue.message)?.[1];
  if (actual === undefined) return `${key} is not valid. ${issue.message}`;
  const shapes = shapesAt(path).flatMap(alternatives);
  const choices = shapes.filter(AST.isLiteral).map(({ literal }) => String(literal));
  if (choices.length > 0) return `${key} cannot be ${actual}. ${suggest(actual.replaceAll('"', ""), choices)}`;
  const wanted = shapes.map((shape) =>
    AST.isTypeLiteral(shape) ? "a mapping" : AST.isTupleType(shape) ? "a list" : `a ${String(shape)}`,
  );
  const found = actual === "null" || actual === '""' ? "empty" : actual.slice(0, 60);
  return `${key} must be ${[...new Set(wanted)].join(" or ") || "a mapping"}, but it is ${found}.`;
}

/** Decodes what the user wrote at a place in the pipeline, or throws a mistake about the most telling fault in it. */
export function decodeAt<A, I>(
  schema: Schema.Schema<A, I>,
  written: unknown,
  at: Place,
  excused: (path: Place) => boolean = () => false,
): A {
  const decoded = ParseResult.decodeUnknownEither(schema)(written, { errors: "all", onExcessProperty: "error" });
  if (Either.isRight(decoded)) return decoded.right;
  const issues = ParseResult.ArrayFormatter.formatIssueSync(decoded.left).filter(
    (issue) => issue._tag === "Unexpected" || !excused(issue.path as Place),
  );
  // A misspelt key explains a missing one, and of a union's complaints the deepest is about the member meant.
  const issue = issues.find(({ _tag }) => _tag === "Unexpected") ?? issues[0];
  if (!issue) return written as A;
  throw new Mistake({ message: explain(schema.ast, issue), at: [...at, ...(issue.path as Place)] });
}

/** Throws a defect unless a task kind's value is what its Schema promises to the targets that read it. */
export function checkValue({ name, value: schema }: AnyTaskKind, value: unknown): void {
  const checked = ParseResult.validateEither(schema)(value);
  if (Either.isRight(checked)) return;
  const [issue] = ParseResult.ArrayFormatter.formatIssueSync(checked.left);
  throw new TypeError(
    `${name} gave a value that its own Schema refuses, at "${issue?.path.join(".")}": ${issue?.message}`,
  );
}
