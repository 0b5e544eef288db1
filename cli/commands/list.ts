// The `list` command: prints the targets and their instances.
import { Journal, splitSelector } from "../../graph/index.ts";
import { oneLine, table } from "../../tasks/text/plain.ts";
import type { Invocation } from "../boot/invocation.ts";
import { familiesOf } from "../boot/planning.ts";

interface Listed {
  readonly target: string;
  readonly description: string | null;
  /** Null for a target without `for`. If `for` depends on a result, these are the instances that earlier runs saw. */
  readonly instances: readonly string[] | null;
  readonly isOpen: boolean;
}

/** The targets, without running or connecting to anything. */
export async function targetsOf({ pipeline, params }: Pick<Invocation, "pipeline" | "params">): Promise<Listed[]> {
  const families = await familiesOf({ pipeline, params });
  let seen: string[] | undefined;
  const seenOf = (name: string) => {
    seen ??= new Journal(pipeline.state).labels.sort();
    return seen.filter((label) => splitSelector(label)[0] === name);
  };
  return Object.entries(pipeline.targets).map(([name, definition]) => ({
    target: name,
    description: definition.description ?? null,
    instances:
      definition.for === undefined ? null : (families.get(name)?.instances.map(({ label }) => label) ?? seenOf(name)),
    isOpen: definition.for !== undefined && !families.has(name),
  }));
}

export async function listCommand(invocation: Invocation): Promise<number> {
  const listed = await targetsOf(invocation);
  const targets = listed.map(({ isOpen: _, ...shown }) => shown);
  const rows = listed.flatMap(({ target, description, instances, isOpen }) => [
    [isOpen ? `${target}:…` : target, oneLine(description ?? "")],
    ...(instances ?? []).map((label) => [`  ${label}`]),
  ]);
  process.stdout.write(invocation.options.json ? `${JSON.stringify({ targets })}\n` : table(rows));
  return 0;
}
