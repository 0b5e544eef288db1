import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { Mistake } from "../graph/errors.ts";
import { parseSize } from "../graph/tidy/size.ts";
import { type Tidying, tidy } from "../graph/tidy/tidy.ts";
import { citedPaths } from "../tasks/upkeep/cited.ts";
import { workBaseOn } from "../tasks/upkeep/layout.ts";
import { planOf } from "../tasks/upkeep/rows.ts";
import { cleanJson, cleanText } from "./clean-listing.ts";
import { onEveryHost } from "./hosts.ts";
import type { Invocation } from "./invocation.ts";
import { foresee, perform } from "./perform.ts";

function limitsOf({ keepDays, storeSize }: Invocation["options"]): Pick<Tidying, "days" | "storeSize"> {
  if (!/^\d{1,5}(\.\d+)?$/.test(keepDays))
    throw new Mistake({ message: `--keep-days cannot be "${keepDays}". Give a number of days, as in 7.` });
  const bytes = parseSize(storeSize);
  if (bytes === undefined)
    throw new Mistake({
      message: `--store-size cannot be "${storeSize}". Give a size with its unit, as in 500M or 2G.`,
    });
  return { days: Number(keepDays), storeSize: bytes };
}

export async function cleanCommand(invocation: Invocation): Promise<number> {
  const { pipeline, options } = invocation;
  const limits = limitsOf(options);
  const isOmega = planOf(pipeline) !== undefined;
  const cleaning = Effect.gen(function* () {
    const [{ outcomes }, cited] = yield* Effect.all(
      [foresee(invocation, Object.keys(pipeline.targets)), Effect.either(isOmega ? citedPaths : Effect.succeed([]))],
      { concurrency: "unbounded" },
    );
    const trouble = Either.isLeft(cited)
      ? `Cannot tell which paths pull requests cite. ${cited.left.reason}`
      : undefined;
    const tidying: Tidying = {
      ...limits,
      pipeline,
      outcomes,
      delete: Boolean(options.delete),
      claims: Either.getOrElse(cited, () => []),
      doubt: trouble && "a pull request may cite it",
    };
    const visits = yield* onEveryHost(pipeline, (ledger, name) => {
      const { host } = ledger;
      return tidy(
        ledger,
        tidying,
        isOmega ? workBaseOn(host, name, pipeline) : Effect.succeed({ root: host.root, candidates: [] }),
      );
    });
    return { visits, trouble };
  });
  const cleaned = (await perform(invocation, cleaning))?.value;
  if (!cleaned) return 130;
  (options.json ? process.stderr : process.stdout).write(cleanText(cleaned, Boolean(options.delete)));
  if (options.json) process.stdout.write(`${JSON.stringify(cleanJson(cleaned))}\n`);
  const errors = cleaned.visits.flatMap(({ result }) => {
    if (Either.isLeft(result)) return result.left._tag;
    return [...result.right.directories, ...result.right.files].some(({ failed }) => failed) ? "Failed" : [];
  });
  if (errors.includes("Mistake")) return 2;
  return cleaned.trouble || errors.includes("Failed") ? 1 : errors.length > 0 ? 4 : 0;
}
