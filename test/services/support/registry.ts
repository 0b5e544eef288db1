import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { scratch, until, writeFiles } from "../../support/command.ts";

/** A real docker-registry on loopback. */
export async function startRegistry() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const host = `127.0.0.1:${(probe.address() as AddressInfo).port}`;
  await once(probe.close(), "close");
  const dir = scratch();
  const storage = join(dir, "storage");
  const config = {
    version: "0.1",
    storage: { filesystem: { rootdirectory: storage }, delete: { enabled: true } },
    http: { addr: host },
  };
  writeFiles(dir, { "config.yml": JSON.stringify(config) });
  const log = join(dir, "log");
  const output = openSync(log, "a");
  const server = spawn("docker-registry", ["serve", join(dir, "config.yml")], { stdio: ["ignore", output, output] });
  const ended = once(server, "exit");
  await until(() => fetch(`http://${host}/v2/`).catch(() => false));
  return {
    host,
    storage,
    log,
    oras: (cwd: string, ...args: string[]) =>
      promisify(execFile)("oras", [...args, "--plain-http"], { cwd, env: { ...process.env, DOCKER_CONFIG: dir } }),
    async stop() {
      server.kill();
      await ended;
    },
  };
}
