// Random graphs go through random edits. After each, a command must do exactly what a plain model of `make` says.
import { expect, test } from "vitest";
import { seeded } from "../support/random.ts";
import { type Targets, World } from "./world.ts";

interface Rule {
  readonly source: string;
  /** Earlier targets: those under `needs`, and those whose output is under `inputs`. */
  readonly needs: string[];
  readonly reads: string[];
  /** `wc` often gives the same result for other inputs. */
  readonly program: "cat" | "wc" | "false";
  readonly turns: number;
}

const outputOf = (name: string) => `${name}.out`;
const usedBy = ({ needs, reads }: Rule) => [...needs, ...reads];

function targetOf(name: string, rule: Rule): Targets[string] {
  const { source, needs, reads, program, turns } = rule;
  return {
    ...(needs.length > 0 && { needs }),
    inputs: [source, ...reads.map(outputOf)],
    outputs: [outputOf(name)],
    run: `pause ${turns}; ${program} ${[source, ...usedBy(rule).map(outputOf)].join(" ")} > ${outputOf(name)}`,
  };
}

/** A target runs unless it has once succeeded on the same rule and the same texts. `done` remembers those. */
function model(rules: Record<string, Rule>, sources: Record<string, string>, goals: string[], done: Set<string>) {
  const texts = new Map<string, string | undefined>();
  const ran: string[] = [];
  const build = (name: string): string | undefined => {
    if (texts.has(name)) return texts.get(name);
    const rule = rules[name]!;
    texts.set(name, undefined);
    // The writers of a target's inputs are asked for only once its needs have results.
    if (rule.needs.map(build).includes(undefined)) return undefined;
    const parts = [sources[rule.source], ...usedBy(rule).map(build)];
    if (parts.includes(undefined)) return undefined;
    const work = JSON.stringify([name, rule, parts]);
    if (!done.has(work)) ran.push(name);
    if (rule.program === "false") return undefined;
    done.add(work);
    texts.set(name, rule.program === "wc" ? String(parts.join("").length) : parts.join(""));
    return texts.get(name);
  };
  goals.forEach(build);
  return { texts, ran: ran.sort() };
}

const seeds = Array.from({ length: Number(process.env.ENGINE_SEEDS ?? 16) }, (_, seed) => seed);

test.each(seeds)("an incremental build equals a clean one, and runs nothing needlessly (seed %i)", async (seed) => {
  const { below, pick } = seeded(seed);
  const names = Array.from({ length: 3 + below(6) }, (_, index) => `t${index}`);
  const sources: Record<string, string> = { s0: "a", s1: "b", s2: "c" };
  const ruleFor = (name: string, program = pick(["cat", "wc"] as const) as Rule["program"]): Rule => {
    const used = names.slice(0, names.indexOf(name)).filter(() => below(5) < 2);
    const needs = used.filter(() => below(2) === 0);
    const reads = used.filter((other) => !needs.includes(other));
    return { source: pick(Object.keys(sources)), needs, reads, program, turns: below(6) };
  };
  const first = Object.fromEntries(names.map((name) => [name, ruleFor(name)]));
  const rules = { ...first };
  const world = new World({}, sources);
  const editSource = () => {
    const source = pick(Object.keys(sources));
    sources[source] = pick(["a", "b", "cc"]);
    world.write(source, sources[source]);
  };
  const edits: ((name: string) => unknown)[] = [
    editSource,
    editSource,
    (name) => world.remove(outputOf(name)),
    (name) => world.write(outputOf(name), "scribble"),
    (name) => Object.assign(rules, { [name]: ruleFor(name) }),
    (name) => Object.assign(rules, { [name]: ruleFor(name, "false") }),
    () => Object.assign(rules, first),
  ];

  const done = new Set<string>();
  const rounds = 8;
  for (let round = 1; round <= rounds; round++) {
    world.targets = Object.fromEntries(names.map((name) => [name, targetOf(name, rules[name]!)]));
    const goals = round === rounds || below(2) === 0 ? names : [pick(names), pick(names)];
    const jobs = 1 + below(4);
    const { texts, ran } = model(rules, sources, goals, done);
    const made = await world.make(goals.join(" "), { jobs });
    const where = `round ${round}: make ${goals.join(" ")} -j ${jobs} on ${JSON.stringify(world.targets)}`;

    expect(made.ran, where).toEqual(ran);
    expect(Object.keys(made.outcomes).sort(), where).toEqual([...texts.keys()].sort());
    for (const [name, text] of texts)
      expect(made.outcomes[name]!.record && world.read(outputOf(name)), `${name}, ${where}`).toBe(text);

    let holding = 0;
    for (const [index, call] of made.calls.entries()) {
      const [step, name] = call.split(" ");
      holding += step === "claim" ? 1 : step === "release" ? -1 : 0;
      expect(holding, where).toBeLessThanOrEqual(jobs);
      if (step !== "begin") continue;
      for (const other of usedBy(rules[name!]!)) {
        const last = made.outcomes[other]!.state === "built" ? "commit" : made.stepsOf(other).at(-1);
        expect(made.calls.slice(0, index), where).toContain(`${last} ${other}`);
      }
    }

    if (round < rounds) for (let count = below(3); count >= 0; count--) pick(edits)(pick(names));
    else {
      const clean = await new World(world.targets, sources).make(goals.join(" "));
      for (const name of names) expect(made.outcomes[name]!.record, where).toEqual(clean.outcomes[name]!.record);
    }
  }
});
