import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { Mistake } from "../../graph/errors.ts";
import { parseSize } from "../../graph/tidy/size.ts";
import { type Tidying, tidy } from "../../graph/tidy/tidy.ts";
import { noOpenPulls, openPulls } from "../../tasks/omega/upkeep/cited.ts";
import { workBaseOn } from "../../tasks/omega/upkeep/layout.ts";
import { planOf } from "../../tasks/omega/upkeep/rows.ts";
import type { Invocation } from "../boot/invocation.ts";
import { foresee, perform } from "../boot/perform.ts";
import { cleanJson, cleanText, itemsOf } from "../display/clean-listing.ts";
import { describeParams } from "../display/summary.ts";
import { onEveryHost, statusOfVisits } from "./every-host.ts";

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
    const asking = Effect.either(isOmega ? openPulls : Effect.succeed(noOpenPulls));
    const [{ outcomes }, answer] = yield* Effect.all([foresee(invocation, Object.keys(pipeline.targets)), asking], {
      concurrency: "unbounded",
    });
    const pulls = Either.getOrElse(answer, () => noOpenPulls);
    const trouble = Either.isLeft(answer)
      ? `Cannot tell what open pull requests need. ${answer.left.reason}`
      : undefined;
    const tidying: Tidying = {
      ...limits,
      pipeline,
      outcomes,
      delete: Boolean(options.delete),
      claims: pulls.cited,
      doubt: trouble && "an open pull request may need it",
    };
    const visits = yield* onEveryHost(pipeline, (ledger, name) => {
      const { host } = ledger;
      const plain = Effect.succeed({ root: host.root, candidates: [] });
      return tidy(ledger, tidying, isOmega ? workBaseOn(host, name, pipeline, pulls) : plain);
    });
    return { visits, trouble };
  });
  process.stderr.write(describeParams(invocation.params));
  const cleaned = (await perform(invocation, cleaning))?.value;
  if (!cleaned) return 130;
  (options.json ? process.stderr : process.stdout).write(cleanText(cleaned, Boolean(options.delete)));
  if (options.json) process.stdout.write(`${JSON.stringify(cleanJson(cleaned))}\n`);
  const hasFailure = cleaned.visits.some(({ result }) => itemsOf(result).some(({ failed }) => failed));
  return statusOfVisits(cleaned.visits, { failed: hasFailure || Boolean(cleaned.trouble) });
}
