/** Seconds that each part of a row takes. */
export interface Row {
  readonly baselineBuild: number;
  readonly build: number;
  readonly baseline: number;
  readonly suite: number;
  readonly ctest: number;
  /** Its jobs queue behind each other. */
  readonly chained: boolean;
}

const orders = <A>(items: readonly A[]): A[][] =>
  items.length === 0
    ? [[]]
    : items.flatMap((first, index) => orders(items.toSpliced(index, 1)).map((rest) => [first, ...rest]));

/** When a row's last job ends at the earliest, given when the jobs of each side may start. */
function endOf({ baseline, suite, ctest, chained }: Row, baselineReady: number, ready: number): number {
  if (!chained) return Math.max(Math.max(baselineReady + baseline, ready) + suite, ready + ctest);
  const baselineFirst = Math.max(baselineReady + baseline, ready) + suite + ctest;
  const ctestFirst = Math.max(ready + ctest, baselineReady) + baseline + suite;
  return Math.min(baselineFirst, ctestFirst);
}

/** The critical path of one host, which runs `places` builds at once: the best of all orders, with no overhead. */
export function criticalPath(rows: readonly Row[], places: number): number {
  const builds = rows.flatMap((row) => (["baselineBuild", "build"] as const).map((side) => ({ row, side })));
  const ends = orders(builds).map((order) => {
    const free = Array<number>(places).fill(0);
    const ended = order.map(({ row, side }) => {
      const start = Math.min(...free);
      free[free.indexOf(start)] = start + row[side];
      return start + row[side];
    });
    const done = (row: Row, side: string) => ended[order.findIndex((it) => it.row === row && it.side === side)] ?? 0;
    return Math.max(...rows.map((row) => endOf(row, done(row, "baselineBuild"), done(row, "build"))));
  });
  return Math.min(...ends);
}

/** Row after row, both builds and then the three submissions, with no overhead. */
export function buildsThenJobs(rows: readonly Row[]): number {
  let built = 0;
  const ends = rows.map((row) => {
    built += row.baselineBuild + row.build;
    return endOf(row, built, built);
  });
  return Math.max(...ends);
}
