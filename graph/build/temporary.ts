// Deletes `temporary` outputs once every dependent in the pipeline has been built on them.

import * as Effect from "effect/Effect";
import { attempting, reasonOf } from "../model/errors.ts";
import { canonical } from "../model/json.ts";
import { isSettled, type Outcome } from "../model/outcome.ts";
import { above, under } from "../model/patterns.ts";
import { isGathering } from "../model/pipeline.ts";
import { linkEnds } from "../model/record.ts";
import { Dependents } from "../plan/dependents.ts";
import { type Family, type Instance, isSelected } from "../plan/instances.ts";
import { assumeFiles } from "./demand.ts";
import type { Build, Node } from "./node.ts";

export class Temporaries {
  readonly #dependents: Dependents;
  /** For each result, the dependent that was last seen to hold it up, which spares asking all the others again. */
  readonly #awaited = new Map<Node, Instance>();

  constructor(
    private readonly build: Build,
    families: ReadonlyMap<string, Family>,
  ) {
    this.#dependents = new Dependents(build.command, families);
  }

  /** The targets with temporary outputs that a node named, directly or through gathering targets. */
  #behind(node: Node): Node[] {
    const labels = new Set(node.links);
    const found: Node[] = [];
    for (const label of labels) {
      const other = this.build.knownNode(label);
      if (other?.temporary) found.push(other);
      else if (other && isGathering(other.instance.definition)) for (const link of other.links) labels.add(link);
    }
    return found;
  }

  /** Whether a dependent's output is a link that deleting a node's temporary files would break. */
  #linksTo({ temporary }: Node, { dir = this.build.command.pipeline.dir, record }: Outcome): boolean {
    const ends = new Set(linkEnds(dir, record?.outputs ?? {}));
    if (!temporary || ends.size === 0) return false;
    const files = temporary.paths.map((path) => under(temporary.runner.cwd, path));
    return files.some((file) => [file, ...above(file)].some((path) => ends.has(path)));
  }

  /** Notes which temporary results a target was built on, for commands that do not reach it. Gives their targets. */
  noteUse(node: Node, outcome: Outcome): Node[] {
    const { target, record } = outcome;
    const { journal } = this.build.command;
    const behind = isGathering(node.instance.definition) ? [] : this.#behind(node);
    if (behind.length === 0) return behind;
    const resultOf = (other: Node) => [other.instance.label, other.offered?.record?.result ?? ""];
    const builtOn =
      record && Object.fromEntries(behind.filter((other) => !this.#linksTo(other, outcome)).map(resultOf));
    if (canonical(builtOn ?? null) !== canonical(journal.get(target)?.builtOn ?? null))
      journal.update(target, { builtOn });
    return behind;
  }

  /** A dependent that this command has not reached may yet be, so the journal answers for it only at the end. */
  #isBuilt({ label }: Instance, maker: Node, { target, record }: Outcome, isAtEnd: boolean): boolean {
    const { build } = this;
    const node = build.knownNode(label);
    if (node) return node.offered !== undefined && isSettled(node.offered) && !this.#linksTo(maker, node.offered);
    const { builtOn, key, tried } = build.command.journal.get(label) ?? {};
    return isAtEnd && builtOn?.[target] === record?.result && tried === key;
  }

  /** The dependents of a result, if it has any and all are built. Throws a mistake. */
  #builtDependents(node: Node, outcome: Outcome, isAtEnd: boolean): Instance[] | undefined {
    const isUnbuilt = (other: Instance) => !this.#isBuilt(other, node, outcome, isAtEnd);
    const awaited = this.#awaited.get(node);
    if (awaited && isUnbuilt(awaited)) return undefined;
    const written = this.#dependents.of(node.instance);
    if (!written) return undefined;
    const readers = [...node.readers].flatMap(({ instance }) => (isGathering(instance.definition) ? [] : instance));
    const all = [...written, ...readers];
    const unbuilt = all.findLast(isUnbuilt);
    if (unbuilt) this.#awaited.set(node, unbuilt);
    return unbuilt || all.length === 0 ? undefined : all;
  }

  /** Deletes a target's temporary outputs if their time has come. Those that were made again stay until the end. */
  deleteIfSpent(node: Node, isAtEnd: boolean): Effect.Effect<void> {
    const { build } = this;
    const { command } = build;
    const deleting = Effect.gen(this, function* () {
      const { temporary, instance, standing } = node;
      const { outcome } = standing.value;
      if (!temporary || !outcome?.record || isSelected(instance, command.goals)) return;
      const gone = new Set(outcome.absent);
      if (temporary.paths.every((path) => gone.has(path)) || (node.demandedBy && !isAtEnd)) return;
      const dependents = yield* attempting(() => this.#builtDependents(node, outcome, isAtEnd));
      if (!dependents || standing.value.outcome !== outcome) return;
      // From here on, a target that must run has to demand the files.
      node.absent = { ...outcome, absent: [...new Set([...gone, ...temporary.paths])] };
      node.demandedBy = undefined;
      assumeFiles(node, temporary.runner);
      standing.set({ ...standing.value, outcome: node.absent });
      const readers = new Map(dependents.map(({ label }) => [label, build.outcomeOf(label)?.record]));
      yield* temporary.runner.discard(outcome.record, temporary.paths, readers);
    });
    return Effect.catchAll(node.filesTurn.with(deleting), (stop) =>
      Effect.sync(() => {
        const why = reasonOf(stop);
        command.emit({ type: "note", target: node.instance.label, text: `its temporary outputs stay: ${why}` });
      }),
    );
  }
}
