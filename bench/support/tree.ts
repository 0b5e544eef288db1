/** A target that runs `cat` on one source file and its children's outputs. */
export interface Step {
  readonly name: string;
  readonly source: string;
  readonly output: string;
  readonly children: readonly Step[];
  /** The source, then the children's outputs. */
  readonly reads: readonly string[];
  readonly script: string;
}

/** Target `t0` is the root, and the last one is a leaf. With one child each, the tree is a chain. */
export function tree(size: number, branches: number): Step[] {
  const steps: Step[] = new Array(size);
  for (let at = size - 1; at >= 0; at--) {
    const children = steps.slice(branches * at + 1, branches * (at + 1) + 1);
    const [source, output] = [`src/${at}`, `out/${at}`];
    const reads = [source, ...children.map((child) => child.output)];
    steps[at] = { name: `t${at}`, source, output, children, reads, script: `cat ${reads.join(" ")} > ${output}` };
  }
  return steps;
}

export const needsOf = (step: Step): string[] => step.children.map((child) => child.name);

export const sourcesOf = (steps: readonly Step[]): Record<string, string> =>
  Object.fromEntries(steps.map(({ source, name }) => [source, `${name}\n`]));

export function pipelineOf(steps: readonly Step[]): string {
  const targets = steps.map(
    (step) => `  ${step.name}:
    needs: [${needsOf(step).join(", ")}]
    inputs: [${step.source}]
    outputs: [${step.output}]
    run: ${step.script}\n`,
  );
  return `version: 1\ntargets:\n${targets.join("")}`;
}

/** What the root's output must hold, given the sources' text. */
export function rootOutput(steps: readonly Step[], sources: Record<string, string>): string {
  let text = "";
  const pending = steps.slice(0, 1);
  for (let step = pending.pop(); step; step = pending.pop()) {
    text += sources[step.source];
    pending.push(...step.children.toReversed());
  }
  return text;
}
