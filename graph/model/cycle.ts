// Finds a cycle in a graph.

/** A cycle, with its first node again at the end, or null. It takes no stack, however long the chains are. */
export function findCycle<Node>(nodes: Iterable<Node>, next: (node: Node) => readonly Node[]): Node[] | null {
  const finished = new Set<Node>();
  const onPath = new Set<Node>();
  for (const start of nodes) {
    if (finished.has(start)) continue;
    const path = [{ node: start, rest: next(start).values() }];
    onPath.add(start);
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const { done, value: node } = top.rest.next();
      if (done) {
        finished.add(top.node);
        onPath.delete(top.node);
        path.pop();
      } else if (onPath.has(node)) {
        const walked = path.map((step) => step.node);
        return [...walked.slice(walked.indexOf(node)), node];
      } else if (!finished.has(node)) {
        onPath.add(node);
        path.push({ node, rest: next(node).values() });
      }
    }
  }
  return null;
}

export const describeCycle = (names: readonly string[]): string =>
  `these targets wait for each other: ${names.join(" -> ")}. Remove one of these dependencies.`;
