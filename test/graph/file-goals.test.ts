import { expect, test } from "vitest";
import { run } from "../support/command.ts";
import { project } from "../support/project.ts";

const study = () =>
  project(
    `
    targets:
      app: { for: [a, b], outputs: ["out/\${{ item }}.o"], run: echo $item | tee $OUTPUTS >>$RAN }
      samples: { uses: files.table, with: { file: samples.csv } }
      plot: { for: "\${{ samples }}", outputs: ["plots/\${{ id }}.png"], run: echo $name $size | tee $OUTPUTS >>$RAN }`,
    { "samples.csv": "name,size\nx,007\ny,2\n", "sub/empty": "" },
  );

test.concurrent("a file stands for the instance that writes it, from wherever the command runs", async () => {
  const here = study();
  await run(["make", "../out/b.o", "-f", "../pipeline.yaml"], { cwd: here.path("sub") });
  expect(here.ran()).toEqual(["b"]);
  expect((await here.run(["why", "./out/b.o"])).stdout).toMatch(/^app:b is cached/);
  expect((await here.run(["complete", "omega-pipeline make ou"])).stdout).toBe("out/a.o\nout/b.o\n");
  await here.make(["out/"]);
  expect(here.ran()).toEqual(["a"]);
  expect(await here.run(["make", "out/a.oo"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("out/a.o?"),
  });
});

test.concurrent("a table is an input, and only its changed rows run again", async () => {
  const here = study();
  await here.make(["plots/x.png"]);
  expect(here.ran()).toEqual(["x 007"]);
  here.write({ "samples.csv": "name,size\nx,007\nz,3\n" });
  await here.make(["plot"]);
  expect(here.ran()).toEqual(["z 3"]);
});

test.concurrent.for([
  { word: "src/typo", pattern: "${{ where }}/${{ where }}" },
  { word: "../elsewhere/build", pattern: "${{ where }}/build" },
])("$word is not taken for the output $pattern", async ({ word, pattern }) => {
  const here = project(`
    targets:
      where: { run: echo where >>$RAN; echo '"a"' >$VALUE }
      model: { outputs: ["${pattern}"], run: touch $OUTPUTS }`);
  expect(await here.run(["make", word])).toMatchObject({ status: 2, stderr: expect.stringContaining("not a target") });
  expect(here.ran()).toEqual([]);
});
