// Reads the legs that a case declares in its `oracles.yaml`.
import * as Schema from "effect/Schema";
import { decodeAt, locate, Mistake, many, readYaml, type Source, suggest } from "../../../graph/index.ts";
import { Leg, Ranks, testNames } from "./leg.ts";
import { runsOf } from "./runs.ts";

const File = Schema.Struct({
  version: Schema.Literal(1),
  ranks: Schema.optional(Ranks),
  legs: Schema.Record({ key: Schema.String, value: Leg }),
});

export interface CaseContext {
  /** `own` is the case that the file is in, and `cases` are all the cases of the suite. */
  readonly own: string;
  readonly cases: readonly string[];
  /** The number of ranks for legs that name none. */
  readonly ranks: number;
}

function check(name: string, leg: Leg, { own, cases, ranks }: CaseContext): void {
  const mistake = (message: string, ...below: string[]) => new Mistake({ message, at: ["legs", name, ...below] });
  const tests = testNames.filter((test) => leg[test] !== undefined);
  if (tests.length === 0) throw mistake(`${name} tests nothing. Give it one of ${testNames.join(", ")}.`);
  if (tests.length > 1) throw mistake(`${name} has ${tests.join(" and ")}. Give each a leg of its own.`);
  if (leg.control && !leg.bound) throw mistake("a control must break a bound. Put it beside one.", "control");
  const bounded = many(leg.bound?.of);
  const stray = many(leg.control?.of).find((column) => !bounded.includes(column));
  if (stray) throw mistake(`${stray} is not bounded. ${suggest(stray, bounded)}`, "control", "of");
  const other = leg.equivalence?.to.case;
  if (other !== undefined && !cases.includes(other)) {
    throw mistake(`${other} is not a case. ${suggest(other, cases)}`, "equivalence", "to", "case");
  }
  const [first, second] = runsOf(own, leg, ranks);
  if (first.id === second?.id) throw mistake(`${name} sets a run against itself. Change a key, the ranks or the case.`);
}

/** The legs that a case declares, by name. Throws a mistake with its line and column. */
export function readLegs(source: Source, setting: CaseContext): Record<string, Leg> {
  const written = readYaml(source);
  try {
    const { ranks = setting.ranks, legs } = decodeAt(File, written, []);
    const named = Object.entries(legs);
    if (named.length === 0) throw new Mistake({ message: "legs is empty. Add one, or delete the file.", at: ["legs"] });
    for (const [name, leg] of named) check(name, leg, { ...setting, ranks });
    return Object.fromEntries(named.map(([name, leg]) => [name, { ranks, ...leg }]));
  } catch (error) {
    throw error instanceof Mistake ? locate(source, error) : error;
  }
}
