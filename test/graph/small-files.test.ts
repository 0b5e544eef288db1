import { appendFileSync, readdirSync, readFileSync, truncateSync } from "node:fs";
import { expect, test } from "vitest";
import { SmallFiles } from "../../graph/services/small-files.ts";
import { scratch, until } from "../support/command.ts";
import { project } from "../support/project.ts";
import { seeded } from "../support/random.ts";

test.for([1, 2, 3, 4, 5])("commands that take turns to append all see the latest of each file (seed %i)", (seed) => {
  const { below, pick } = seeded(seed);
  const dir = scratch();
  const commands = [0, 1, 2].map(() => new SmallFiles(dir, "utf8"));
  const expected = new Map<string, string>();
  let appender: SmallFiles | undefined;
  for (let step = 0; step < 200; step++) {
    const [files, name, act] = [pick(commands), pick(["a", "b", "c", "d", "e", "f"]), below(12)];
    if (act === 0) {
      appender?.handBack(below(3) === 0);
      // As if it had been killed in the middle of a line.
      if (below(2)) appendFileSync(`${dir}/journal`, `\n1\t${name}\t5\thal`);
      appender = files;
      appender.takeOver();
    } else if (act === 1) {
      files.remove(name);
      expected.delete(name);
    } else {
      expected.set(name, `é${step}`);
      (act > 3 && appender ? appender : files).write(name, `é${step}`);
    }
    for (const each of commands) expect(each.read(name) || undefined, `step ${step}`).toBe(expected.get(name));
  }
});

test("tells what may have changed since a moment", async () => {
  const dir = scratch();
  const [files, other] = [new SmallFiles(dir, "utf8"), new SmallFiles(dir, "utf8")];
  files.takeOver();
  for (const name of ["a", "b"]) files.write(name, "1");
  await until(() => other.now());
  const then = other.now();
  const changed = () => ["a", "b"].filter(other.changesSince(then));
  expect(changed()).toEqual([]);
  files.write("b", "2");
  expect(changed()).toEqual(["b"]);
  files.remove("b");
  expect(changed()).toEqual(["a", "b"]);
});

const three = `
  targets:
    t: { for: [a, b, c], inputs: [in], outputs: ["out/\${{ item }}"], run: "echo $item >>$RAN; cat in >out/$item" }`;

test("a quiet target adds no file to the state, and its earlier result still comes back", async () => {
  const p = project(three, { in: "1" });
  await p.make();
  const inState = (dir: string) => readdirSync(p.path(`.omega-pipeline/${dir}`));
  expect([inState("records"), inState("store"), p.has(".omega-pipeline/logs")]).toEqual([
    ["journal"],
    ["journal"],
    false,
  ]);
  expect(await p.run(["log", "t:a"])).toMatchObject({ status: 0, stderr: "t:a printed nothing.\n" });
  p.write({ in: "2" });
  await p.make();
  p.ran();
  p.write({ in: "1" });
  await p.make();
  expect([p.ran(), p.read("out/b")]).toEqual([[], "1"]);
  await p.run(["clean"]);
  p.write({ in: "2" });
  await p.make();
  expect([p.ran(), p.read("out/b")]).toEqual([[], "2"]);
});

test("a journal that a crash cut short loses only its last record", async () => {
  const p = project(three, { in: "1" });
  await p.make();
  p.ran();
  const journal = p.path(".omega-pipeline/records/journal");
  truncateSync(journal, readFileSync(journal).length - 20);
  for (const count of [1, 0]) {
    expect((await p.make()).status).toBe(0);
    expect(p.ran()).toHaveLength(count);
  }
});

test("a second command works beside the one that appends, and each sees the other's results", async () => {
  const p = project(`
    targets:
      slow: { run: "echo slow >>$RAN; echo begun; until [ -e go ]; do sleep 0.05; done" }
      quick: { outputs: [q], run: "echo quick >>$RAN; echo é >q" }
      both: { needs: [slow], run: "true" }`);
  const { ended } = p.start(["make", "both"]);
  await until(async () => (await p.run(["log", "slow"])).stdout === "begun\n");
  expect((await p.make(["quick"])).states).toEqual({ quick: "built" });
  p.write({ go: "" });
  await ended;
  expect((await p.make(["both", "quick"])).states).toEqual({ slow: "cached", quick: "cached", both: "cached" });
  expect([p.ran(), p.read("q")]).toEqual([["quick", "slow"], "é\n"]);
});
