// Omega's part of `clean`: the directories in each work_base, and those of them that open pull requests need.
import * as Effect from "effect/Effect";
import type { Pipeline } from "../../../graph/index.ts";
import type { CleanPart, FamilyFiles } from "../../family.ts";
import { planOf } from "../plan/table-rows.ts";
import { noOpenPulls, type OpenPulls, openPulls } from "./cited.ts";
import { workBaseOn } from "./work-base.ts";

export function cleanPart(pipeline: Pipeline): CleanPart | undefined {
  if (!planOf(pipeline)) return undefined;
  const filesGiven = (pulls: OpenPulls): FamilyFiles => ({
    claims: pulls.cited,
    layoutOn: (host, name) => workBaseOn(host, name, pipeline, pulls),
  });
  return Effect.match(openPulls, {
    onSuccess: filesGiven,
    onFailure: ({ reason }) => ({
      ...filesGiven(noOpenPulls),
      failure: {
        error: `Cannot tell what open pull requests need. ${reason}`,
        keep: "an open pull request may need it",
      },
    }),
  });
}
