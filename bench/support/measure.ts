export interface Timed<A> {
  readonly seconds: number;
  readonly result: A;
}

export async function timed<A>(act: () => Promise<A>): Promise<Timed<A>> {
  const start = performance.now();
  const result = await act();
  return { seconds: (performance.now() - start) / 1000, result };
}

/** The run that took the median time. */
export async function medianOf<A>(runs: number, act: () => Promise<A>): Promise<Timed<A>> {
  const all: Timed<A>[] = [];
  while (all.length < runs) all.push(await timed(act));
  return all.sort((a, b) => a.seconds - b.seconds)[Math.floor(runs / 2)] as Timed<A>;
}
