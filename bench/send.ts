// `send` beside rsync, through one open connection to a real sshd. Our time is that of a whole `make`.
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { startSshd } from "../test/services/support/sshd.ts";
import { scratch } from "../test/support/command.ts";
import { project } from "../test/support/project.ts";
import { didNothing, succeeded } from "./support/check.ts";
import { medianOf, timed } from "./support/measure.ts";
import { figure, ratio } from "./support/print.ts";
import { chosen, sizes } from "./support/sizes.ts";

const [megabytes = 0] = sizes("SEND_MB", "1000");
const [count = 0] = sizes("SEND_FILES", "20000");
const rows = chosen("SEND_ROWS", "large,small,edit", /^(large|small|edit)$/);

const run = promisify(execFile);

async function withFiles(files: number, bytes: number, latency: number | undefined) {
  const server = await startSshd({ latency });
  const [root, mirror] = [scratch(), scratch()];
  const p = project(`
    hosts: { hpc: { ssh: ${server.alias}, root: ${root} } }
    targets: { work: { on: hpc, send: [src], run: "true" } }`);
  const write = (n: number) => {
    const path = p.path(`src/${Math.floor(n / 100)}/${n}`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, randomBytes(bytes));
  };
  for (let n = 0; n < files; n++) write(n);
  return {
    server,
    write,
    make: async () => succeeded(await p.make([], server.env)),
    rsync: () => run("rsync", ["-a", "--delete", "src", `${server.alias}:${mirror}/`], { cwd: p.dir, env: server.env }),
    check: () => run("diff", ["-rq", p.path("src"), `${root}/src`]),
    async finish() {
      await server.stop();
      for (const dir of [p.dir, root, mirror]) rmSync(dir, { recursive: true });
    },
  };
}

function compare(label: string, ours: number, theirs: number, atMost: number) {
  figure(`${label}: rsync`, theirs, { unit: "s" });
  figure(`${label}: make`, ours, { unit: "s" });
  ratio(`${label}: make's time over rsync's`, ours, theirs, { atMost });
}

async function firstTime(label: string, files: number, bytes: number) {
  const { make, rsync, check, finish } = await withFiles(files, bytes, undefined);
  try {
    const theirs = await timed(rsync);
    compare(label, (await timed(make)).seconds, theirs.seconds, 1);
    await check();
  } finally {
    await finish();
  }
}

async function afterOneEdit() {
  const files = Math.ceil(count / 10);
  const { server, write, make, rsync, check, finish } = await withFiles(files, 2000, 50);
  let roundTrips = 0;
  const counted = (send: () => Promise<unknown>) => async () => {
    const before = server.proxy?.roundTrips ?? 0;
    await send();
    roundTrips = (server.proxy?.roundTrips ?? 0) - before;
  };
  const edited = (send: () => Promise<unknown>) =>
    medianOf(3, () => {
      write(0);
      return send();
    });
  try {
    await rsync();
    const theirs = await edited(counted(rsync));
    figure("one edit: rsync's round trips", roundTrips);
    await make();
    const ours = await edited(counted(make));
    figure("one edit: make's round trips", roundTrips);
    compare(`one edit among ${files} files, 50 ms away`, ours.seconds, theirs.seconds, 0.5);
    const { seconds } = await timed(counted(async () => didNothing(await make())));
    figure("no edit: round trips", roundTrips, { atMost: 10 });
    figure("no edit: make", seconds, { unit: "s" });
    await check();
  } finally {
    await finish();
  }
}

if (rows.includes("large")) await firstTime(`${megabytes} MB in 20 files`, 20, (megabytes * 1e6) / 20);
if (rows.includes("small")) await firstTime(`${count} files of 2 kB`, count, 2000);
if (rows.includes("edit")) await afterOneEdit();
