/** Repeatable choices for property tests. */
export function seeded(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1) >>> 0;
  const below = (bound: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
  return { below, pick: <A>(items: readonly A[]) => items[below(items.length)]! };
}
