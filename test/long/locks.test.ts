import { expect, test } from "vitest";
import { project } from "../support/project.ts";

/** The most scripts that were between these two notes at once. */
function mostAtOnce(notes: readonly string[], from: string, to: string): number {
  let now = 0;
  return Math.max(...notes.map((note) => (now += Number(note === from) - Number(note === to))));
}

test("a lock may end early, and may have two places, across commands", async () => {
  const here = project(`
    hosts: { here: {} }
    targets:
      build:
        for: [a, b, c, d]
        on: here
        dir: \${{ item }}
        lock: [{ name: configure, until: { file: log, has: "[configured]" } }, { name: builds, places: 2 }]
        run: |
          echo begin >>$RAN; echo configured >log; sleep 1.2
          echo configured >>$RAN; echo '[configured]' >log
          until [ "$(grep -c configured $RAN)" -ge 2 ] || ((SECONDS > 60)); do sleep 0.1; done
          sleep 2; echo end >>$RAN`);
  const both = await Promise.all([here.make(["build:a", "build:b"]), here.make(["build:c", "build:d"])]);
  expect(both.map(({ status }) => status)).toEqual([0, 0]);
  expect(["configured", "end"].map((to) => mostAtOnce(here.noted(), "begin", to))).toEqual([1, 2]);
});

test("such a lock needs a host, and a place", async () => {
  const target = (more: string) => `hosts: { here: {} }\ntargets: { a: { run: "true", ${more} } }`;
  expect((await project(target("lock: [{ name: l, places: 2 }]")).run(["make"])).stderr).toContain("Add on");
  const none = await project(target("on: here, lock: [{ name: l, places: 0 }]")).run(["make"]);
  expect(none.stderr).toContain("from 1 to 100 places");
});
