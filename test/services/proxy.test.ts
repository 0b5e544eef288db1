import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createServer as createSecureServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { actionsCache } from "../support/actions.ts";
import { run, scratch } from "../support/command.ts";
import { treeOf, variedDirectory } from "../support/store-contract.ts";
import { startRegistry } from "./support/registry.ts";

/** A proxy that answers every tunnel as https://store.test, and hands the requests to a server on loopback. */
async function proxyTo(origin: string) {
  const cwd = scratch();
  const options = "-x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=store.test";
  execFileSync("openssl", ["req", ...options.split(" "), "-addext", "subjectAltName=DNS:store.test"], {
    cwd,
    stdio: "ignore",
  });
  const [key, cert] = [readFileSync(join(cwd, "key")), readFileSync(join(cwd, "cert"))];
  const secure = createSecureServer({ key, cert }, (asked, response) => {
    const headers = { ...asked.headers, "x-forwarded-proto": "https" };
    const onward = request(origin + asked.url, { method: asked.method, headers });
    asked.pipe(onward).on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode!, answer.headers)));
  });
  const tunnels = new Set<string>();
  const proxy = createServer().on("connect", ({ url }, socket) => {
    tunnels.add(url!);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    secure.emit("connection", socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const HTTPS_PROXY = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  return { tunnels, env: { HTTPS_PROXY, NODE_EXTRA_CA_CERTS: join(cwd, "cert") } };
}

async function roundTrip(store: string, origin: string, env: Record<string, string>) {
  const [proxy, made, cwd] = [await proxyTo(origin), variedDirectory(), scratch()];
  for (const args of [
    ["bless", "b", made, "--bless"],
    ["fetch", "b", "got"],
  ]) {
    const ended = await run(["baseline", ...args, "--store", store], { cwd, env: { ...env, ...proxy.env } });
    expect(ended.status, ended.text).toBe(0);
  }
  expect(treeOf(join(cwd, "got"))).toEqual(treeOf(made));
  expect([...proxy.tunnels]).toEqual(["store.test:443"]);
}

test("a baseline goes to a registry and back through HTTPS_PROXY", async () => {
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());
  await roundTrip("oci://store.test/r", `http://${registry.host}`, { GITHUB_REF: "refs/heads/main" });
});

test("a baseline goes to the Actions cache and back through HTTPS_PROXY", async () => {
  const cache = await actionsCache();
  onTestFinished(() => cache.close());
  const origin = cache.url;
  cache.url = "https://store.test";
  await roundTrip("actions://", origin, cache.env());
});
