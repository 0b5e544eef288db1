// Makes up the value of `omega.compare`, for tests of the verdict.

/** `found` gives each task's result, or the one difference that it has. */
export function comparisonOf(suite: any, found: Record<string, unknown>) {
  const ran = { state: "ran", seconds: 1, plots: [] };
  const field = { file: "output.nc", variable: "salinity", change: "values", linf: null, l2: null, relative: null };
  return {
    run: { dir: suite.dir, job: suite.job, omega: suite.omega },
    reference: { dir: suite.baseline.dir, job: null, omega: suite.baseline.omega },
    tasks: Object.entries(found).map(([path, what]) => ({
      path,
      result: typeof what === "string" ? what : "differs",
      differences: typeof what === "string" ? [] : [{ ...field, ...(what as object) }],
      gaps: [],
      run: ran,
      reference: ran,
    })),
  };
}
