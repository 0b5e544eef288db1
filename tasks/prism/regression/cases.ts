// The `regression.cases` task kind, which finds a suite's cases.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { attempting, Mistake, readIfThere, suggest, type TaskKind } from "../../../graph/index.ts";
import { Case } from "./schema.ts";
import { insistSpelt } from "./spelling.ts";

const Args = Schema.Struct({
  holding: Schema.NonEmptyString.annotations({ description: "The file that makes a subdirectory a case" }),
  golden: Schema.NonEmptyString.annotations({ description: "Where a case keeps its goldens, relative to it" }),
  only: Schema.Array(Schema.String).annotations({ description: "The cases to choose; none means all" }),
  script: Schema.optional(Schema.NonEmptyString).annotations({
    description: "A file that lets `only` choose a subdirectory which is no case",
  }),
  identical: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.String })).annotations({
    description: "Cases that must give exactly another's fields, besides meeting its golden",
  }),
});

const Found = Schema.Struct({
  all: Schema.Array(Case),
  chosen: Schema.Array(Case),
  /** Subdirectories that are not cases. */
  others: Schema.Array(Schema.String),
});

function equivalentOf(root: string, id: string, cases: readonly string[]): string | undefined {
  insistSpelt(root, id, "equivalent_to");
  const named = readIfThere(join(root, id, "equivalent_to"))?.trim();
  if (named === undefined || cases.includes(named)) return named;
  throw new Mistake({ message: `${id}/equivalent_to must hold the name of a case. ${suggest(named, cases)}` });
}

function discover(
  root: string,
  { holding, golden, only, script, identical = {} }: typeof Args.Type,
): typeof Found.Type {
  const isDirectory = (path: string) => statSync(join(root, path), { throwIfNoEntry: false })?.isDirectory() ?? false;
  const dirs = readdirSync(root)
    .filter((name) => !name.startsWith(".") && name !== golden.split("/")[0] && isDirectory(name))
    .sort();
  const names = dirs.filter((name) => existsSync(join(root, name, holding)));
  if (names.length === 0) {
    throw new Mistake({ message: `No directory in ${root} holds ${holding}. Put the pipeline beside the cases.` });
  }
  const others = dirs.filter((name) => !names.includes(name));
  for (const name of others) insistSpelt(root, name, holding);
  const scripted = others.filter((name) => script && only.includes(name) && existsSync(join(root, name, script)));
  const unknown = only.find((name) => !names.includes(name) && !scripted.includes(name));
  if (unknown) throw new Mistake({ message: `${unknown} is not a case. ${suggest(unknown, names)}` });
  const all = names.map((id): Case => {
    const twin = Object.hasOwn(identical, id) ? identical[id] : undefined;
    const equivalent = equivalentOf(root, id, dirs) ?? twin;
    return {
      id,
      goldenDir: `${id}/${golden}`,
      hasGolden: isDirectory(`${id}/${golden}`),
      equivalentDir: equivalent === undefined ? null : `${equivalent}/${golden}`,
      identicalTo: names.find((name) => name === twin) ?? null,
    };
  });
  if (only.length > 0) return { all, chosen: all.filter(({ id }) => only.includes(id)), others: scripted };
  return { all, chosen: all, others };
}

export const cases: TaskKind<typeof Args.Type, typeof Found.Type> = {
  name: "regression.cases",
  description: "Finds a regression suite's cases, their goldens, and the case that each one's `equivalent_to` names.",
  version: 1,
  args: Args,
  value: Found,
  run: (args, { dir }) =>
    Effect.map(
      attempting(() => discover(dir, args)),
      (value) => ({ value }),
    ),
};
