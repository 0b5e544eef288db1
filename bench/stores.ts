// `baseline bless` and `fetch` of 1 GB against `oras push` and `pull`, on one docker-registry. Needs GNU time.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startRegistry } from "../test/services/support/registry.ts";
import { command, scratch } from "../test/support/command.ts";
import { figure, ratio } from "./support/print.ts";

const fileSize = 50_000_000;

/** A smooth field with three digits of precision, which compresses well. */
function field(): Uint8Array {
  const values = new Float32Array(fileSize / 4).map((_, at) =>
    Math.round(500 * Math.sin(at / 999) + 30 * Math.random()),
  );
  return new Uint8Array(values.buffer);
}

function measure(cwd: string, ...argv: string[]) {
  const env = { PATH: process.env.PATH, HOME: cwd, GITHUB_REF: "refs/heads/main" };
  const report = join(cwd, "time");
  const { status, stderr } = spawnSync("/usr/bin/time", ["-o", report, "-f", "%e %U %S %M", ...argv], { cwd, env });
  assert.equal(status, 0, String(stderr));
  const [seconds = NaN, user = NaN, system = NaN, kilobytes = NaN] = readFileSync(report, "utf8")
    .split(" ")
    .map(Number);
  return { seconds, cpu: user + system, megabytes: Math.round(kilobytes / 1000) };
}

type Measured = ReturnType<typeof measure>;

function compare(label: string, theirs: Measured, ours: Measured): void {
  for (const [who, { seconds, cpu }] of Object.entries({ oras: theirs, "the command": ours })) {
    figure(`${label}: ${who}`, seconds, { unit: "s" });
    figure(`${label}: processor time of ${who}`, cpu, { unit: "s" });
  }
  ratio(`${label}: the command's time over oras's`, ours.seconds, theirs.seconds, { atMost: 0.5 });
  figure(`${label}: the command's peak memory`, ours.megabytes, { unit: "MB", atMost: 300 });
}

for (const [kind, content] of Object.entries({ noise: () => randomBytes(fileSize), fields: field })) {
  const registry = await startRegistry();
  const cwd = scratch();
  try {
    mkdirSync(join(cwd, "baselines"));
    for (let at = 0; at < 20; at++) writeFileSync(join(cwd, `baselines/${at}.nc`), content());
    const repository = `${registry.host}/bench`;
    const oras = (...args: string[]) => measure(cwd, "oras", ...args, "--plain-http");
    const baseline = (...args: string[]) =>
      measure(cwd, process.execPath, command, "baseline", ...args, "--store", `oci://${repository}`);
    compare(
      `${kind}, up`,
      oras("push", `${repository}:theirs`, "baselines"),
      baseline("bless", "ours", "baselines", "--bless"),
    );
    compare(
      `${kind}, down`,
      oras("pull", `${repository}:theirs`, "-o", "pulled"),
      baseline("fetch", "ours", "fetched"),
    );
    execFileSync("diff", ["-r", "baselines", "fetched"], { cwd });
    const downloads = () => readFileSync(registry.log, "utf8").match(/"GET \S+\/blobs\//g)?.length;
    const before = downloads();
    figure(`${kind}: a fetch of what is in place`, baseline("fetch", "ours", "fetched").seconds, { unit: "s" });
    assert.equal(downloads(), before);
  } finally {
    await registry.stop();
    for (const dir of [cwd, registry.storage]) rmSync(dir, { recursive: true, force: true });
  }
}
