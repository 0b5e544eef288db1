import { readdirSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { scratch } from "../support/command.ts";
import { project } from "../support/project.ts";

const pipeline = `
  targets:
    all: { needs: [app, effect] }
    app: { inputs: [src], outputs: [out], run: "mkdir out; cat src >out/app; chmod +x out/app; ln -s app out/link; echo $$ >$VALUE" }
    effect: { run: touch done }`;

function colleagues() {
  const dir = scratch();
  return {
    dir,
    store: ["--store", `file://${dir}`],
    ours: project(pipeline, { src: "1" }),
    theirs: project(pipeline, { src: "1" }),
  };
}

describe.concurrent("a shared cache", () => {
  test("gets our results only with --upload, and gives a colleague those that are all in their outputs", async () => {
    const { dir, store, ours, theirs } = colleagues();
    const { value } = (await ours.make(store)).targets.app!;
    expect(readdirSync(dir)).toEqual([]);
    expect((await ours.make([...store, "--upload"])).targets.app).toMatchObject({ state: "cached" });
    const { states, targets } = await theirs.make(store);
    expect([states.app, states.effect, targets.app!.value, theirs.read("out/link")]).toEqual([
      "restored",
      "built",
      value,
      "1",
    ]);
    theirs.write({ src: "2" });
    expect((await theirs.make(store)).states.app).toBe("built");
  });

  test.for(["content.tar.gz", "version.json"])(
    "a damaged %s is rebuilt, and replaced by the next upload",
    async (file) => {
      const { dir, store, ours, theirs } = colleagues();
      await ours.make([...store, "--upload"]);
      const path = readdirSync(dir, { recursive: true, encoding: "utf8" }).find((each) => each.endsWith(file));
      truncateSync(join(dir, path!), 40);
      const { status, states, stderr } = await theirs.make([...store, "--upload"]);
      expect([status, states.app, stderr]).toEqual([0, "built", expect.stringContaining("warning")]);
      expect((await project(pipeline, { src: "1" }).make(store)).states.app).toBe("restored");
    },
  );

  test("an address that is no store is refused", async () => {
    expect((await colleagues().ours.make(["--store", "s3://bucket"])).status).toBe(2);
  });
});
