// The `clean` command: lists what lies on each host, and deletes what is unused.
import { resolve } from "node:path";
import * as Effect from "effect/Effect";
import { type Cleaning, cleanHost, Mistake, parseSize, tidy } from "../../graph/index.ts";
import { partsOf } from "../../tasks/kinds.ts";
import type { Invocation } from "../boot/invocation.ts";
import { foresee, perform } from "../boot/perform.ts";
import { cleanJson, cleanText, itemsOf } from "../display/clean-listing.ts";
import { describeParams } from "../display/summary.ts";
import { onEveryHost, statusOfVisits } from "./every-host.ts";

function limitsOf({ keepDays, storeSize }: Invocation["options"]): Pick<Cleaning, "days" | "storeSize"> {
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
  const parts = await partsOf("clean", pipeline);
  const cleaning = Effect.gen(function* () {
    const dryRun = foresee(invocation, Object.keys(pipeline.targets), { takesOverState: options.delete });
    const [{ outcomes }, known] = yield* Effect.all([dryRun, Effect.all(parts)], { concurrency: "unbounded" });
    const failure = known.find((files) => files.failure)?.failure;
    const rules: Cleaning = {
      ...limits,
      pipeline,
      outcomes,
      named: invocation.targets,
      delete: Boolean(options.delete),
      claims: known.flatMap(({ claims }) => claims),
      doubt: failure?.keep,
    };
    const visit = (rules: Cleaning) =>
      onEveryHost(pipeline, (store, name) => {
        const { host } = store;
        const layout = Effect.map(
          Effect.forEach(known, (files) => files.layoutOn(host, name)),
          (layouts) => ({
            root: layouts[0]?.root ?? host.root,
            candidates: layouts.flatMap(({ candidates }) => candidates),
            claims: layouts.flatMap(({ claims = [] }) => claims),
          }),
        );
        return cleanHost(store, rules, layout);
      });
    if (rules.named.length > 0) {
      // One mistyped path stops the deletion of all.
      const listed = (yield* visit({ ...rules, delete: false })).flatMap(({ result }) => itemsOf(result));
      const isListed = (path: string) =>
        listed.some((item) => item.path === resolve(path) || item.path.endsWith(`/${tidy(path)}`));
      const unknown = rules.named.filter((path) => !isListed(path));
      const message = `clean lists no ${unknown.join(", ")}, so it cannot delete that. Run clean without a path to see what it can delete.`;
      if (unknown.length > 0) return yield* new Mistake({ message });
    }
    return { visits: yield* visit(rules), trouble: failure?.error };
  });
  process.stderr.write(describeParams(invocation.params));
  const cleaned = (await perform(invocation, cleaning))?.value;
  if (!cleaned) return 130;
  const listed = cleaned.visits.flatMap(({ result }) => itemsOf(result));
  (options.json ? process.stderr : process.stdout).write(cleanText(cleaned, Boolean(options.delete)));
  if (options.json) process.stdout.write(`${JSON.stringify(cleanJson(cleaned))}\n`);
  const hasFailure = listed.some(
    ({ failed, keep }) => failed || (keep && options.delete && invocation.targets.length > 0),
  );
  return statusOfVisits(cleaned.visits, { failed: hasFailure || Boolean(cleaned.trouble) });
}
