import { expect, test } from "vitest";
import { project } from "../support/project.ts";
import { seeded } from "../support/random.ts";

interface Target {
  name: string;
  needs: string[];
  place: string;
  /** It keeps only the first letter of its source, so that many edits leave its result as it was. */
  lossy: boolean;
  version: number;
}

function pipelineOf(targets: Target[]) {
  const lines = targets.map(({ name, needs, place, lossy, version }) => {
    const read = `${lossy ? "head -c 1" : "cat"} src/${name}; ${needs.map((need) => `cat out/${need};`).join(" ")}`;
    const script = `: ${version}; echo ${name} >>$RAN; echo partial >out/${name}; ! grep -q X src/${name} || exit 1; { ${read} } >out/${name}`;
    return `  ${name}: { ${place} needs: [${needs}], inputs: [src/${name}], outputs: [out/${name}], run: "${script}" }`;
  });
  return `hosts: { here: {} }\ntargets:\n${lines.join("\n")}`;
}

/** The outputs of a clean build, and the targets that an incremental one has to run given all that it has seen. */
function model(
  targets: Target[],
  sources: Record<string, string>,
  seen: Set<string>,
  inPlace: Map<string, string | null>,
) {
  const outputs = new Map<string, string>();
  const mustRun: string[] = [];
  for (const { name, needs, place, lossy, version } of targets) {
    if (!needs.every((need) => outputs.has(need))) continue;
    const source = sources[`src/${name}`]!;
    const used = needs.map((need) => outputs.get(need));
    const key = JSON.stringify([name, version, source, used]);
    const output = source.includes("X") ? null : (lossy ? source[0] : source) + used.join("");
    // A result on a host is not restored, so it counts only while its file is still there.
    if (!seen.has(key) || (place && inPlace.get(name) !== output)) mustRun.push(name);
    inPlace.set(name, output);
    if (output === null) seen.delete(key);
    else {
      seen.add(key);
      outputs.set(name, output);
    }
  }
  return { outputs, mustRun: mustRun.sort() };
}

test.concurrent.each([1, 2, 3, 4, 5, 6])(
  "an incremental build equals a clean one and runs nothing needless (seed %i)",
  async (seed) => {
    const random = seeded(seed);
    const targets: Target[] = [];
    const sources: Record<string, string> = {};
    for (let index = 0; index < 9; index++) {
      const needs = targets.filter(() => random.below(4) === 0).map(({ name }) => name);
      targets.push({
        name: `t${index}`,
        needs,
        // Only a pipeline of plain scripts starts from what an earlier command looked at.
        place: seed > 3 || random.below(4) ? "" : "on: here,",
        lossy: random.below(2) === 0,
        version: 0,
      });
      sources[`src/t${index}`] = "aa";
    }
    const here = project(pipelineOf(targets), sources);
    const seen = new Set<string>();
    const inPlace = new Map<string, string | null>();
    for (let round = 0; round < 10; round++) {
      // A target needs only earlier ones, so any beginning of the list stands alone.
      const goals = targets.slice(0, random.below(3) ? undefined : 1 + random.below(targets.length));
      const names = goals.map(({ name }) => name);
      const { outputs, mustRun } = model(goals, sources, seen, inPlace);
      const foreseen = await here.make([...names, "-n"]);
      for (const name of mustRun) expect(foreseen.states[name]).toBe("pending");
      const { status, stderr } = await here.make(names);
      expect([here.ran(), status], stderr).toEqual([mustRun, outputs.size === goals.length ? 0 : 1]);
      for (const [name, output] of outputs) expect(here.read(`out/${name}`)).toBe(output);

      for (const source of Object.keys(sources))
        if (random.below(2)) sources[source] = sources[source]!.replace("X", "a");
      for (let edits = 1 + random.below(3); edits > 0; edits--) {
        const target = random.pick(targets);
        const kind = random.below(6);
        if (kind === 0) target.version = random.below(2);
        else if (kind > 2) sources[`src/${target.name}`] = random.pick(["aa", "ab", "ba", "aX"]);
        else if (here.has(`out/${target.name}`)) {
          if (kind === 1) here.remove(`out/${target.name}`);
          else here.write({ [`out/${target.name}`]: "scribble" });
          inPlace.set(target.name, null);
        }
      }
      here.write(sources);
      here.define(pipelineOf(targets));
    }
  },
);
