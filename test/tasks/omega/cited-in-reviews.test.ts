import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import { GitHub } from "../../../resources/github.ts";
import { openPulls } from "../../../tasks/omega/upkeep/cited.ts";

test("paths that reviews cite are kept, like those in comments", async () => {
  const lists: Record<string, object[]> = {
    pulls: [{ number: 7, head: { sha: "a" }, body: null }],
    "issues/7/comments": [{ body: "See /work/comment" }],
    "pulls/7/reviews": [{ body: "See /work/review" }],
    "pulls/7/comments": [{ body: "See /work/line" }],
  };
  const pages = (path: string) => Effect.succeed([lists[path.split("/Omega/")[1] ?? ""] ?? []]);
  const { cited } = await Effect.runPromise(Effect.provideService(openPulls, GitHub, { pages } as any));
  expect(cited.map(({ path }) => path)).toEqual(["/work/comment", "/work/review", "/work/line"]);
});
