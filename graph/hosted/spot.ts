import { type Ingredients, type Key, keyOf } from "../key.ts";
import type { Run } from "../run.ts";
import type { Work } from "../work.ts";
import type { Survey } from "./files.ts";
import type { Ledger } from "./ledger.ts";
import { Watch } from "./session.ts";

/** A target with `on`, `dir` or `job`, at its place on a host. Its result stays there, and so does its record. */
export interface Spot {
  readonly run: Run;
  readonly work: Work;
  readonly ledger: Ledger;
  readonly watch: Watch;
  readonly key: Key;
  /** The directory that it owns. */
  readonly dir: string | null;
  readonly cwd: string;
  readonly inputs: Survey;
  /** The attempts that a result must have run after to be believed, by target. */
  readonly after: Readonly<Record<string, string>>;
}

export const spotOf = (
  { run, work, ledger, inputs }: Pick<Spot, "run" | "work" | "ledger" | "inputs">,
  dir: string | null,
  ingredients: Ingredients,
): Spot => ({
  run,
  work,
  ledger,
  inputs,
  dir,
  watch: new Watch(run, work, ledger),
  key: keyOf(ingredients),
  cwd: dir ?? ledger.host.root,
  after: Object.fromEntries(work.after.map(({ node, attempt }) => [node.instance.label, attempt])),
});

/** The same target for a subject that the shared result does not serve. */
export function forSubject(spot: Spot): Spot {
  const { subject } = spot.run;
  const dir = spot.dir && `${spot.dir}.${subject.replace(/[^\w.-]/g, "_") || "own"}`;
  return spotOf(spot, dir, { ...spot.key.ingredients, subject });
}

export const isDetached = ({ on, job }: Work): boolean => on !== undefined || Boolean(job);

/** Tells the jobs that run after this one where its files are, and which attempt makes them. */
export function place({ work: { node }, key, cwd }: Spot, dir: string | null | undefined, attempt?: string): void {
  node.facts.dir = dir ?? cwd;
  node.standing.set({ placement: { key: key.hash, dir: node.facts.dir, attempt: attempt ?? "to come" } });
}

/** Why something that ran after these attempts no longer counts, if it does not. */
export function redone({ after }: Spot, then: Readonly<Record<string, string>> = {}): string | undefined {
  const other = Object.keys(after).find((label) => then[label] !== after[label]);
  return other && `it ran after another attempt at ${other}`;
}
