// Chooses which commits of a line to run next. Pure functions.

/** What is known of a commit: nothing yet, that it cannot be run, or its run. */
export type Probe<Run extends object> = "untested" | "unusable" | Run;

export type AreAlike<Run> = (earlier: Run, later: Run) => boolean;

/** The places of the untested commits, in groups between one run and the next. Those between two alike runs are left out. */
function openStretches<Run extends object>(probes: readonly Probe<Run>[], areAlike: AreAlike<Run>): number[][] {
  const stretches: number[][] = [];
  let [earlier, untested]: [Run | undefined, number[]] = [undefined, []];
  for (const [place, probe] of probes.entries()) {
    if (probe === "untested") untested.push(place);
    if (typeof probe === "string") continue;
    if (untested.length > 0 && !(earlier && areAlike(earlier, probe))) stretches.push(untested);
    [earlier, untested] = [probe, []];
  }
  return untested.length > 0 ? [...stretches, untested] : stretches;
}

const untestedEnds = (probes: readonly Probe<object>[]): number[] =>
  [...new Set([0, probes.length - 1])].filter((place) => probes[place] === "untested");

/** The places to try next, all at once: first the two ends, then the middle of each open stretch. None at the end. */
export function nextPlaces<Run extends object>(probes: readonly Probe<Run>[], areAlike: AreAlike<Run>): number[] {
  const ends = untestedEnds(probes);
  return ends.length > 0
    ? ends
    : openStretches(probes, areAlike).map((places) => places[(places.length - 1) >> 1] as number);
}

/** How many more runs are enough if no open stretch has more than one change, and how many are enough in any case. */
export function runsLeft<Run extends object>(
  probes: readonly Probe<Run>[],
  areAlike: AreAlike<Run>,
): { readonly likely: number; readonly most: number } {
  const ends = untestedEnds(probes);
  const sizes = openStretches(probes, areAlike).map((places) => places.filter((place) => !ends.includes(place)).length);
  const total = (cost: (size: number) => number) => sizes.reduce((sum, size) => sum + cost(size), ends.length);
  return { likely: total((size) => Math.ceil(Math.log2(size + 1))), most: total((size) => size) };
}
