// Refuses an option that would leave out work whose end nobody has seen, since that work may have failed.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { type LastSeen, Mistake, type Stop, type Surroundings, sha256, splitSelector } from "../../../graph/index.ts";
import type { Settings } from "../../../resources/settings.ts";
import { settingsHere } from "../pins/clones.ts";
import { caseTest, isEvidenceOf } from "./left-behind.ts";
import { rowOptionFields } from "./row-options.ts";

const RowTerms = Schema.Struct({ id: Schema.String, ...rowOptionFields });
type RowTerms = typeof RowTerms.Type;

/** A row as the last command planned it. This computer keeps the plan because `post` recalls it. */
function lastTerms(id: string, seen: readonly LastSeen[]): RowTerms | undefined {
  const plan = seen.find(({ target }) => target === "plan")?.endings.at(-1)?.value;
  const known = Schema.decodeUnknownOption(Schema.Struct({ rows: Schema.Array(RowTerms) }))(plan);
  return Option.getOrUndefined(known)?.rows.find((row) => row.id === id);
}

/** The option that leaves out one of a row's targets, or replaces its run, if any does. */
function optionAgainst(target: string, row: RowTerms, last: RowTerms | undefined, coupled: readonly string[]) {
  if (row["not-run"]) return "not-run";
  const test = caseTest(target);
  if (test !== undefined) return coupled.includes(test) ? undefined : "coupled";
  if (!["suite", "compare"].includes(splitSelector(target)[0]) || !last) return undefined;
  return (["no-baseline", "baseline-dir"] as const).find((name) =>
    name === "no-baseline" ? row[name] && !last[name] : row[name] && row[name] !== last[name],
  );
}

/**
 * Fails if a row's options leave out work that was going on, or left to its host, when last seen. With `force` it
 * records that work as given up, so that later commands do not need the flag.
 */
export const requireAllRead = (
  row: RowTerms,
  coupled: readonly string[],
  force: boolean,
  { host, lastSeen }: Surroundings,
): Effect.Effect<void, Stop, Settings> =>
  Effect.gen(function* () {
    const seen = lastSeen();
    const last = lastTerms(row.id, seen);
    const unread = seen.flatMap(({ target, job, isUnread, at }) => {
      const matters = job ? `${target}/`.includes(`:${row.id}/`) : isEvidenceOf(row.id, target);
      const option = isUnread && matters && optionAgainst(target, row, last, coupled);
      const name = job ? `${target} (job ${job})` : target;
      return option ? { option, name, identity: job ? name : `${name} ${at}` } : [];
    });
    if (unread.length === 0) return;
    const { workBase } = yield* settingsHere;
    const markOf = (work: { identity: string }) =>
      `${workBase}/.omega-pipeline/given-up/${sha256(work.identity).slice(0, 32)}`;
    if (force)
      return yield* Effect.forEach(unread, (work) => host.write(markOf(work), `${work.name}\n`), { discard: true });
    const open = yield* Effect.filter(unread, (work) => Effect.map(host.stat(markOf(work)), (mark) => mark === null));
    if (!open[0]) return;
    return yield* new Mistake({
      message: `--${open[0].option} is refused for ${row.id}, since nobody has seen how these ended: ${open.map(({ name }) => name).join(", ")}. Run make as before to see them end, or cancel those that are running. If they are lost, or are of an earlier head, add --force.`,
    });
  });
