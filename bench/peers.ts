// A four-way tree of 1,000 targets, made by the command and by other runners. Turborepo and Wireit come from npm.
// For a shorter run, set BENCH_PEERS (as in bazel,task).
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { scratch, writeFiles } from "../test/support/command.ts";
import { medianOf } from "./support/measure.ts";
import { figure, ratio } from "./support/print.ts";
import { ninja, ours, peers, type Runner } from "./support/runners.ts";
import { chosen } from "./support/sizes.ts";
import { rootOutput, sourcesOf, tree } from "./support/tree.ts";

const steps = tree(1000, 4);
const leaf = `src/${steps.length - 1}`;

const programs = chosen("BENCH_PEERS", peers.map(({ program }) => program).join(), /^\w+$/);
const tools = scratch({ "package.json": "{}" });
if (programs.includes("turbo") || programs.includes("wireit"))
  spawnSync("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund", "turbo@2.11.18", "wireit@0.15.0"], {
    cwd: tools,
    stdio: ["ignore", "ignore", "inherit"],
  });
const env = {
  PATH: [join(tools, "node_modules/.bin"), process.env.PATH].join(delimiter),
  HOME: scratch(),
  JAVA_HOME: process.env.JAVA_HOME,
  LANG: "C.UTF-8",
  TURBO_TELEMETRY_DISABLED: "1",
  TURBO_NO_UPDATE_NOTIFIER: "1",
  npm_config_update_notifier: "false",
};

type Times = Record<"cold" | "no-op" | "edit", number>;

async function race({ name, program, argv, files, outputs = "out", server }: Runner): Promise<Times | null> {
  if (spawnSync("sh", ["-c", 'command -v "$0"', program], { env }).status !== 0) {
    console.log(`  ${name}: skipped, since ${program} is not installed`);
    return null;
  }
  const sources = sourcesOf(steps);
  const cwd = scratch({ ...sources, ...files(steps), ".gitignore": "out\n.*\n" });
  mkdirSync(join(cwd, "out"));
  const call = (...[file = "", ...args]: readonly string[]) => {
    const { status, stderr } = spawnSync(file, args, { cwd, env, encoding: "utf8", maxBuffer: Infinity });
    assert.equal(status, 0, stderr);
  };
  // Turborepo takes its hashes from git where it can.
  call("sh", "-c", "git init && git add . && git -c user.name=bench -c user.email=bench@example.org commit -m tree");

  const measure = async (label: string, runs: number, before = () => {}) => {
    const { seconds } = await medianOf(runs, async () => {
      before();
      call(...argv);
    });
    assert.equal(readFileSync(join(cwd, outputs, "0"), "utf8"), rootOutput(steps, sources), `${name}, ${label}`);
    figure(`${name}: ${label}`, Math.round(seconds * 1000), { unit: "ms" });
    return seconds;
  };
  if (server) call(...server.start);
  try {
    return {
      cold: await measure("cold", 1),
      "no-op": await measure("no-op", 9),
      edit: await measure("one leaf edited", 7, () => {
        sources[leaf] += "edited\n";
        writeFiles(cwd, { [leaf]: `${sources[leaf]}` });
      }),
    };
  } finally {
    if (server) call(...server.stop);
  }
}

const mine = await race(ours);
assert(mine);
const floor = await race(ninja);
if (floor) ratio("cold: the command's time over Ninja's", mine.cold, floor.cold, { atMost: 1.6 });

const others: Times[] = [];
for (const peer of peers.filter(({ program }) => programs.includes(program))) {
  const times = await race(peer);
  if (times && peer.program === "task")
    ratio("cold: the command's time over Task's", mine.cold, times.cold, { atMost: 1 });
  if (times) others.push(times);
}
for (const kind of others.length > 0 ? (["no-op", "edit"] as const) : []) {
  const best = Math.min(...others.map((times) => times[kind]));
  ratio(`${kind}: the command's time over the best of ${others.length} peers`, mine[kind], best, {
    atMost: kind === "edit" ? 0.5 : 0.4,
  });
}
