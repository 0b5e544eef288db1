// The `omega.nightly` task kind, which reports a night and keeps it for the next.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, Mistake, reasonOf, type TaskKind } from "../../../graph/index.ts";
import { short } from "../../git/refs.ts";
import { blocks, code } from "../../text/markdown.ts";
import { Comparison } from "../compare/comparison.ts";
import { counted } from "../report/objections.ts";
import { keepNight, lastNight } from "./last-night.ts";
import { Line } from "./merges.ts";
import { judgeNight } from "./night.ts";
import { Search } from "./search.ts";
import { Comparisons, changesIn, testedCommits } from "./timeline.ts";
import { Nightly } from "./values.ts";

const Args = Schema.Struct({
  line: Line,
  search: Schema.NullOr(Search).annotations({ description: "Null if nothing has moved" }),
  comparisons: Comparisons,
  pin: Schema.NullOr(Comparison).annotations({ description: "The head against Polaris's pin" }),
});

const listed = (heading: string, items: readonly string[]): string | false =>
  items.length > 0 && `${heading}\n\n${items.map((item) => `- ${item}`).join("\n")}`;

function withText(night: Omit<Nightly, "markdown">, opening: string): Nightly {
  const { findings, news, uncompared, drifts } = night;
  const others = findings.map(({ text }) => text).filter((text) => !news.includes(text));
  const slower = drifts.map(
    ({ path, since, was, is }) =>
      `${code(path)} takes ${Math.round(is)} s, and took ${Math.round(was)} s around ${short(since)}.`,
  );
  const markdown = blocks(
    opening,
    listed("New:", news) || (uncompared.length === 0 && "There is no new failure or difference."),
    listed("Unknown:", uncompared),
    listed(news.length > 0 ? "Also:" : "As before:", others),
    listed("Slower over time:", slower),
  );
  return { ...night, markdown };
}

export const nightly: TaskKind<typeof Args.Type, Nightly> = {
  name: "omega.nightly",
  description: "Reports what is new on `develop` since the last night, and fails if anything is, or was not compared.",
  version: 1,
  args: Args,
  value: Nightly,
  // The same runs are news only once.
  always: true,
  run: ({ line: { night, ...line }, search, comparisons, pin }) =>
    Effect.gen(function* () {
      if (!night) return yield* new Mistake({ message: "omega.nightly needs a night's commits. Leave out --from." });
      const last = yield* lastNight(night.file);
      const [start, head] = [line.commits[0]?.commit, line.commits.at(-1)?.commit];
      if (!search || !start || !head) {
        if (!last)
          return yield* new Failed({ reason: `${night.file} was removed meanwhile. Run make again.`, transient: true });
        const opening = `Nothing has moved since ${code("develop")} was tested at ${short(last.head)} on ${line.row}.`;
        return { value: withText({ ...last, news: [] }, opening) };
      }
      const commits = testedCommits({ ...line, night }, search, comparisons);
      const atPin = { commit: night.pin, tasks: pin ? changesIn(pin) : [] };
      const polaris = search.polaris ?? night.main;
      const since = start === head ? "" : `, ${counted(commits.length - 1, "merge")} after ${short(start)},`;
      const opening = `${code("develop")} at ${short(head)}${since} was tested on ${line.row} with ${code(line.suite)} of Polaris ${short(polaris)}, which pins ${short(night.pin)}.`;
      const judged = judgeNight(last, { commits, pin: atPin });
      return {
        value: withText({ row: line.row, polaris, head, start, main: night.main, pin: atPin, ...judged }, opening),
      };
    }),
  // A night is kept only once it has been printed, so that a killed command loses no news.
  announce: (value, { line: { night, commits } }, context) =>
    Effect.gen(function* () {
      context.print(`${value.markdown}\n`);
      if (night && commits.length > 0) {
        const kept = (yield* lastNight(night.file))?.head ?? null;
        const isOvertaken = kept !== night.before && !commits.some(({ commit }) => commit === kept);
        if (!isOvertaken) yield* keepNight(night.file, value);
      }
      const [first, ...more] = [...value.news, ...value.uncompared];
      const reason = `${first}${more.length > 0 ? ` The report has ${more.length} more.` : ""}`;
      if (first) return yield* new Failed({ reason, needsUser: true });
    }).pipe(Effect.catchTag("Mistake", (mistake) => new Failed({ reason: reasonOf(mistake) }))),
};
