// What happens while a target runs: changes beneath it, signals, failures and cycles.
import { readdirSync, truncateSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { made, until } from "../support/command.ts";
import { isRunning } from "../support/project.ts";
import { withHost } from "./modes.ts";
import type { Project, Targets } from "./project.ts";
import { type Scenario, V, withV } from "./scenario.ts";

/** Runs a test with an input `history.nc` that takes far longer to hash than the test may last. It is sparse. */
async function withEndlessInput(p: Project, play: () => Promise<void>) {
  p.write({ "history.nc": "" });
  truncateSync(p.path("history.nc"), 2 ** 40);
  try {
    await play();
  } finally {
    // This ends any process that still reads it.
    truncateSync(p.path("history.nc"));
  }
}

const changes = Object.entries<{ change: (p: Project) => void; undo: (p: Project) => void }>({
  edited: { change: (p) => p.write({ "data/a": "9" }), undo: (p) => p.write({ "data/a": "1" }) },
  added: { change: (p) => p.write({ "data/c": "3" }), undo: (p) => p.remove("data/c") },
  removed: { change: (p) => p.remove("data/b"), undo: (p) => p.write({ "data/b": "2" }) },
});

function untilScriptEnded(p: Project) {
  const work = () => readdirSync(p.path(".omega-pipeline/work"), { recursive: true, encoding: "utf8" });
  return until(() => work().some((file) => file.endsWith("/run/exit")));
}

function defineSlowReader(p: Project) {
  const run = `echo $$ >@/pid; ${p.hold}; echo $(cat @/data/*) >out`;
  p.define({ model: { inputs: ["@/data"], outputs: ["out"], run } });
  p.write({ "data/a": "1", "data/b": "2" });
}

const mesh = { env: V, outputs: ["mesh"], run: "echo $V >mesh" };

export const running: Scenario[] = [
  ...changes.map<Scenario>(([how, { change, undo }]) => ({
    title: `a target fails, and nothing is recorded, if an input is ${how} while it runs`,
    quick: how === "added",
    async play(p) {
      defineSlowReader(p);
      const { ended } = await p.startUntil("model");
      change(p);
      p.release();
      const { states, stderr } = made(await ended);
      expect([states.model, stderr]).toEqual(["failed", expect.stringContaining("data")]);
      undo(p);
      await p.expectRuns(["model"]);
      expect(p.read("@model/out")).toBe("1 2");
    },
  })),
  ...changes.map<Scenario>(([how, { change, undo }]) => ({
    title: `unwatched work is not believed if an input was ${how} meanwhile, and then put back`,
    modes: withHost,
    async play(p) {
      defineSlowReader(p);
      await p.leaveRunning("model");
      await until(() => p.read("pid"));
      change(p);
      p.release();
      await until(() => !isRunning(Number(p.read("pid"))));
      await untilScriptEnded(p);
      undo(p);
      // The first command may only report the attempt as failed.
      if ((await p.tryMake()).status !== 0) await p.make();
      expect(p.read("@model/out")).toBe("1 2");
    },
  })),
  {
    title: "unwatched work stands if an input is touched after its end, and an output edited then is never deleted",
    modes: withHost,
    async play(p) {
      p.write({ in: "1" });
      p.define({ model: { env: V, inputs: ["in"], outputs: ["out"], run: `${p.hold}; cp in out` } }, withV);
      await p.leaveRunning("model");
      p.release();
      await untilScriptEnded(p);
      await sleep(100);
      p.write({ in: "1", out: "corrected by hand" });
      await p.expectRuns([]);
      await p.make("--v", "b");
      await p.clean("--v", "b");
      p.expectKept("corrected by hand");
    },
  },
  ...Object.entries<{ link: object; more: Targets; file?: string }>({
    "a need": { link: { needs: ["mesh"] }, more: { mesh } },
    "a want": { link: { wants: ["mesh"] }, more: { mesh } },
    "a need behind gatherers": {
      link: { needs: ["outer"] },
      more: { outer: { needs: ["inner"] }, inner: { needs: ["mesh"] }, mesh },
    },
    "a need with a dir": { link: { needs: ["mesh"] }, more: { mesh: { ...mesh, dir: "grid" } }, file: "@/grid/mesh" },
  }).map<Scenario>(([what, { link, more, file = "@mesh/mesh" }]) => ({
    title: `a result is never made from ${what} that another command redid meanwhile`,
    async play(p) {
      p.define({ model: { ...link, outputs: ["out"], run: `${p.hold}; cat ${file} >out` }, ...more }, withV);
      const first = await p.startUntil("model");
      // The second command may go ahead, refuse, or wait for the first.
      const second = p.startMake("mesh", "--v", "b");
      await Promise.race([second.ended, sleep(3000)]);
      p.release();
      const [{ status }] = await Promise.all([first.ended, second.ended]);
      if (status === 0) expect(p.read("@model/out")).toBe("a");
      await p.make();
      expect(p.read("@model/out")).toBe("a");
    },
  })),
  {
    title: "a result is never made from a need's output that was edited meanwhile",
    async play(p) {
      p.define({ model: { needs: ["mesh"], outputs: ["out"], run: `${p.hold}; cat @mesh/mesh >out` }, mesh }, withV);
      const { ended } = await p.startUntil("model");
      p.write({ "@mesh/mesh": "tuned by hand" });
      p.release();
      await ended;
      await p.make();
      expect(p.read("@model/out")).toBe("a");
    },
  },
  {
    title: "work outlives a killed command, and the next one attaches to it",
    modes: withHost,
    async play(p) {
      defineSlowReader(p);
      await p.leaveRunning("model");
      await p.clean();
      p.release();
      await p.expectRuns([]);
      expect(p.read("@model/out")).toBe("1 2");
    },
  },
  {
    title: "a script that kills itself fails, and goes no further",
    quick: true,
    async play(p) {
      const ways = { direct: "kill $$", sourced: ". @/lib.sh; give_up", subshell: "(kill $$)", hard: "kill -9 $$" };
      p.write({ "lib.sh": "give_up() { kill $$; }" });
      const scripts = Object.entries(ways).map(([name, way]) => [name, { run: `${way}; sleep 0.3; echo >@/went-on` }]);
      p.define(Object.fromEntries(scripts));
      const { states } = await p.tryMake(...Object.keys(ways));
      expect(states).toEqual({ direct: "failed", sourced: "failed", subshell: "failed", hard: "failed" });
      expect(p.has("went-on")).toBe(false);
    },
  },
  {
    title: "an oversized value is refused by its size, without being read",
    async play(p) {
      const probe = p.outside("probe", {
        "peak.cjs": `process.on("exit", () => require("node:fs").writeFileSync(__dirname + "/kB", String(process.resourceUsage().maxRSS)));`,
      });
      p.env = { NODE_OPTIONS: `--require ${probe}/peak.cjs` };
      // The file is sparse, and holds 450 MiB.
      p.define({ model: { run: 'dd if=/dev/null of="$VALUE" bs=1048576 seek=450' } });
      const { status, targets, stderr } = await p.tryMake();
      expect([status, targets.model!.state], stderr).toEqual([1, "failed"]);
      expect(targets.model!.reason).toMatch(/16 MiB/);
      expect(Number(p.read(`${probe}/kB`)), "the command's peak memory in kB").toBeLessThan(400_000);
    },
  },
  ...Object.entries<Targets>({
    "an input that a value names": {
      report: { needs: ["check"], outputs: ["report.txt"], run: "echo >report.txt" },
      check: { for: "${{ cases }}", run: "true" },
      cases: { inputs: ["${{ source }}"], run: `echo '["a"]' >"$VALUE"` },
      source: { run: `echo '"@report/report.txt"' >"$VALUE"` },
    },
    "two `for`s": {
      report: { for: "${{ cases }}", run: "true" },
      cases: { for: "${{ report }}", run: "true" },
    },
  }).map<Scenario>(([through, targets]) => ({
    title: `a cycle through ${through} is reported with its targets`,
    async play(p) {
      p.define(targets);
      const { child, ended } = p.startMake();
      await until(() => child.exitCode !== null, 30);
      const { status, text } = await ended;
      expect(status, text).not.toBe(0);
      expect(text).toMatch(/report.*cases|cases.*report/);
      expect(p.ran()).not.toContain("cases");
    },
  })),
  {
    title: "a target runs although the `for` of one that it wants has failed, and one that needs it is blocked",
    quick: true,
    async play(p) {
      p.define({
        lenient: { wants: ["check"], run: "true" },
        strict: { needs: ["check"], run: "true" },
        check: { for: "${{ cases }}", run: "true" },
        cases: { run: "exit 1" },
      });
      const { status, states, ran } = await p.tryMake("lenient", "strict");
      expect([status, ran, states.lenient, states.strict]).toEqual([1, ["cases", "lenient"], "built", "blocked"]);
    },
  },
  {
    title: "--rerun runs the instance that it names, even if no goal leads to it",
    quick: true,
    async play(p) {
      p.define({ member: { for: ["x", "y", "z"], run: "true" } });
      await p.make();
      await p.expectRuns(["member:z"], "member:x", "--rerun", "member:z");
    },
  },
  {
    title: "Ctrl-C ends make while it hashes",
    play: (p) =>
      withEndlessInput(p, async () => {
        p.define({ model: { needs: ["first"], inputs: ["@/history.nc"], run: "true" }, first: { run: "true" } });
        const { child, seen } = p.startMake();
        // Nothing shows that hashing has begun. A signal that comes sooner must end the command as well.
        await until(() => /built +first/.test(seen.stderr), 10).catch(() => {});
        await sleep(500);
        child.kill("SIGINT");
        await until(() => child.exitCode !== null || child.signalCode, 20);
        expect(child.exitCode, seen.stderr).toBe(130);
      }),
  },
  {
    title: "a script is ended at its timeout while another target's input is hashed",
    play: (p) =>
      withEndlessInput(p, async () => {
        p.define({
          limited: { timeout: "2s", run: `echo $$ >@/pid; ${p.hold}` },
          begun: { run: `until [ -s @/pid ] || [ ! -e ${p.world.top}/hold ]; do sleep 0.05; done` },
          large: { needs: ["begun"], inputs: ["@/history.nc"], run: "true" },
        });
        p.startMake("limited", "large", "-j", "2");
        await until(() => p.read("pid"));
        await until(() => !isRunning(Number(p.read("pid"))), 20);
      }),
  },
];
