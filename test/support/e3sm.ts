import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { machine } from "node:os";
import { join, resolve } from "node:path";
import { expect } from "vitest";
import { command, made, run, scratch, writeFiles } from "./command.ts";

export const TEST = "SMS_Vmoab_Ln5.ne4pg2_oQU480.WCYCL2010NS";
export const ARCH = machine().replace("arm64", "aarch64");
export const ROW = `gnu13-openmpi4/${ARCH}/${TEST}`;
export const BASELINE = `e3sm-gh-baselines-gnu13-openmpi4-${ARCH}-${TEST}`;
export const digest = (digit: number) => `sha256:${String(digit).repeat(64)}`;

type Env = Record<string, string | undefined>;

/** A new checkout of the stand-in model on a computer that has never run it. */
export function workspace({ answer = "42", image = 1, branch = "master", program = command } = {}) {
  const home = scratch({
    "image-digest": digest(image),
    "server/atm/cam/physprops/p3_lookup_table_1.dat-v4.1.2": "table",
  });
  const dir = scratch();
  cpSync("fixtures/e3sm/E3SM", dir, { recursive: true });
  cpSync("examples/e3sm/pipeline.yaml", join(dir, "pipeline.yaml"));
  writeFiles(dir, { answer: `${answer}\n` });
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=Tester", "-c", "user.email=tester@example.org", ...args], {
      cwd: dir,
      env: { PATH: process.env.PATH, HOME: home },
      encoding: "utf8",
    }).trim();
  git("init", "-qb", branch);
  git("add", ".");
  git("commit", "-qm", "Model");
  const summary = join(home, "summary");
  return {
    dir,
    home,
    git,
    write: (files: Record<string, string>) => writeFiles(dir, files),
    has: (path: string) => existsSync(join(dir, path)),
    async make(args: string[], more: Env = {}) {
      writeFiles(home, { summary: "" });
      const PATH = `${resolve("fixtures/e3sm/bin")}:${process.env.PATH}`;
      const env = { PATH, HOME: home, GITHUB_STEP_SUMMARY: summary, ...more };
      const server = ["--inputdata-server", `file://${home}/server`];
      const ended = made(await run(["make", "--json", "--verbose", ...server, ...args], { cwd: dir, env, program }));
      return { ...ended, summary: readFileSync(summary, "utf8") };
    },
  };
}

export interface World {
  store: string;
  /** What a run on this ref gets besides GitHub's own variables. */
  env?(ref: string): Env;
  /** Takes the baseline away, as a week without use does. */
  expire(): unknown;
  breakDown(): unknown;
}

/** From the first run to an outage, each step on a hosted runner that starts empty. */
export async function lifeCycle({ store, env, expire, breakDown }: World) {
  const envOn = (branch: string) => ({
    GITHUB_ACTIONS: "true",
    GITHUB_EVENT_NAME: "workflow_dispatch",
    GITHUB_REF: `refs/heads/${branch}`,
    ...env?.(`refs/heads/${branch}`),
  });
  const job = async (args: string[], state: Parameters<typeof workspace>[0] = {}) => {
    const here = workspace(state);
    const ended = await here.make([...args, "--store", store], envOn(state.branch ?? "master"));
    return { ...ended, here, tested: ended.targets[`run:${ROW}`] };
  };
  const test = [`test:${ROW}`];
  const bless = [`bless:${ROW}`, "--bless"];

  const first = await job([...test, `save-inputdata:${ROW}`, "--upload"]);
  expect(first.status, first.text).toBe(0);
  expect(first.text).toMatch(/^::warning::not compared/m);
  expect(first.summary).toMatch(/^### NOT COMPARED: .*\| Baseline \| not compared \|/s);
  expect(first.tested!.value.status).toBe("NOT COMPARED");
  expect(first.text).toContain(`NOT COMPARED: run:${ROW}`);

  const refused = await job(bless, { branch: "feature" });
  expect(refused.status, refused.text).toBe(1);
  expect(refused.text).toMatch(/^::error::.*feature/m);
  expect(refused.here.has("e3sm-testing")).toBe(false);

  const blessed = await job(bless);
  expect(blessed.status, blessed.text).toBe(0);
  expect(blessed.summary).toContain("| GENERATE | PASS | master |");

  const match = await job(test, { branch: "feature" });
  expect(match.status, match.text).toBe(0);
  expect(match.text).not.toContain("::warning");
  const version = match.tested!.value.baseline;
  expect(version).toMatch(/^\d{8}-\d{6}/);
  for (const fact of [digest(1), `| Baseline | ${version} |`, "| BASELINE | PASS |", "| CPU | "])
    expect(match.summary).toContain(fact);
  expect(readFileSync(match.tested!.log!, "utf8")).not.toContain("Downloading");

  const changed = await job(test, { answer: "43", branch: "feature" });
  expect(changed.status, changed.text).toBe(1);
  expect(changed.text).toMatch(/^::error::.*DIFF in BASELINE/m);
  expect(changed.summary).toContain("| BASELINE | FAIL | master: DIFF |");

  const newImage = await job(test, { image: 2 });
  expect(newImage.status, newImage.text).toBe(0);
  expect(newImage.text).toMatch(new RegExp(`^::warning::.*${digest(1)}.*${digest(2)}`, "m"));

  const second = await job(bless, { answer: "43", image: 2 });
  expect(second.status, second.text).toBe(0);
  const outdated = await job(test, { image: 2 });
  expect([outdated.status, outdated.text.includes("::warning")], outdated.text).toEqual([1, false]);
  expect(outdated.summary).toContain("### DIFF");

  const rollback = await run(["baseline", "rollback", BASELINE, "--bless", "--store", store], {
    cwd: workspace().dir,
    env: envOn("master"),
  });
  expect(rollback.status, rollback.text).toBe(0);
  const back = await job(test);
  expect(back.status, back.text).toBe(0);
  expect(back.summary).toContain("| BASELINE | PASS |");

  await expire();
  const expired = await job(test, { answer: "44" });
  expect(expired.status, expired.text).toBe(0);
  expect(expired.text).toMatch(/^::warning::not compared/m);
  expect(expired.summary).toContain("| Baseline | not compared |");

  await breakDown();
  const outage = await job(test);
  expect(outage.status, outage.text).toBe(1);
  expect(outage.text).toMatch(/^::error::/m);
  expect([outage.tested?.state, outage.here.has("e3sm-testing/scratch")]).toEqual(["blocked", false]);
}
