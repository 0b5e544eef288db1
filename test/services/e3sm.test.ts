import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { actionsCache } from "../support/actions.ts";
import { scratch, writeFiles } from "../support/command.ts";
import { ARCH, BASELINE, digest, lifeCycle, ROW, TEST, workspace } from "../support/e3sm.ts";
import { startRegistry } from "./support/registry.ts";

describe.concurrent("E3SM's pipeline", () => {
  test("the life cycle of a baseline in a registry", async ({ onTestFinished }) => {
    const registry = await startRegistry();
    onTestFinished(registry.stop);
    const repository = `${registry.host}/e3sm/testing`;
    await lifeCycle({
      store: `oci://${repository}`,
      expire: () => registry.oras(scratch(), "manifest", "delete", "--force", `${repository}:${BASELINE}`),
      breakDown: registry.stop,
    });
  });

  test("the life cycle of a baseline in the Actions cache", async ({ onTestFinished }) => {
    const cache = await actionsCache();
    onTestFinished(async () => void (await cache.close()));
    await lifeCycle({
      store: "actions://",
      env: (ref) => cache.env({ ref }),
      expire: () => cache.evict(/baselines/),
      breakDown: () => Object.assign(cache.faults, { rest: 503, service: 429 }),
    });
  });

  test("on a laptop, a result holds until the source, the image or the baseline changes", async () => {
    const here = workspace();
    const store = ["--store", `file://${scratch()}`];
    const tested = async () => {
      const ended = await here.make(["test:gnu13-openmpi4", ...store]);
      return { ...ended, run: ended.targets[`run:${ROW}`]! };
    };
    const roots = () => readdirSync(join(here.dir, "e3sm-testing/scratch", ROW)).length;

    const first = await tested();
    const other = ARCH === "x86_64" ? "aarch64" : "x86_64";
    expect(first.states[`test:gnu13-openmpi4/${other}/${TEST}`], first.text).toBe("skipped");
    expect(first.text).not.toContain("::warning");
    expect(readFileSync(first.run.log!, "utf8")).toMatch(
      `create_test ${TEST} --machine e3sm-container --compiler gnu --wait --test-id gh --parallel-jobs `,
    );
    expect((await here.make([`bless:${ROW}`, "--bless", ...store])).status).toBe(0);
    expect((await tested()).run.value.phases.at(-1).name).toBe("BASELINE");
    writeFiles(here.home, { "image-digest": digest(2) });
    expect((await tested()).run.value.image).toContain(digest(2));
    here.write({ "new.F90": "" });
    expect((await tested()).run.state).toBe("built");
    here.write({ answer: "43\n" });
    const [differs, again] = [await tested(), await tested()];
    expect([differs.status, again.status, roots()]).toEqual([1, 1, 6]);
    expect(again.summary).toContain("### DIFF");
    expect((await here.make([`bless:${ROW}`, "--bless", ...store])).text).toContain("the checkout has edits");
  });

  test("code that the commit lacks is never blessed or passed in that commit's name", async () => {
    const here = workspace();
    const store = scratch();
    const make = (...words: string[]) => here.make([...words, "--store", `file://${store}`]);
    here.write({ "notes.txt": "", "plot.py": "", "e3sm-testing/scratch/other/made.F90": "", "src/new mod.F90": "" });
    const refused = await make(`bless:${ROW}`, "--bless");
    expect(refused.text).toContain("the checkout holds src/new mod.F90, which git does not track");
    expect([refused.status, readdirSync(store)]).toEqual([1, []]);
    expect((await make(`test:${ROW}`)).targets[`run:${ROW}`]!.value.commit).toMatch(/^\w{40} with edits$/);

    rmSync(join(here.dir, "src/new mod.F90"));
    expect((await make(`bless:${ROW}`, "--bless")).status).toBe(0);
    expect((await make(`test:${ROW}`)).targets[`run:${ROW}`]!.value.commit).toMatch(/^\w{40}$/);
  });

  test("a comparison that did not happen is no pass, and is tried again", async () => {
    const store = ["--store", `file://${scratch()}`];
    expect((await workspace().make([`bless:${ROW}`, "--bless", ...store])).status).toBe(0);
    const here = workspace({ answer: "uncompared" });
    for (const runs of [1, 2]) {
      const { status, summary } = await here.make([`test:${ROW}`, ...store]);
      expect([status, readdirSync(join(here.dir, "e3sm-testing/scratch", ROW)).length]).toEqual([1, runs]);
      expect(summary).toContain("it has no BASELINE phase");
    }
  });

  test.runIf(ARCH === "x86_64")(
    "a row that does not compare needs no store, and an edit in a submodule is seen",
    async () => {
      const here = workspace();
      here.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", workspace().dir, "part");
      here.git("commit", "-qm", "Add a part");
      const make = () => here.make(["test:intel2024-openmpi4"]);
      const first = await make();
      expect([first.status, /warning/i.test(first.text)], first.text).toEqual([0, false]);
      expect(first.summary).toContain("| Baseline | not compared |");
      const run = `run:intel2024-openmpi4/x86_64/${TEST}`;
      expect((await make()).states[run]).toBe("cached");
      here.write({ "part/answer": "1" });
      expect((await make()).states[run]).toBe("built");
      here.write({ answer: "crash\n" });
      expect(await make()).toMatchObject({ status: 1, summary: expect.stringContaining("| RUN | FAIL |") });
    },
  );
});
