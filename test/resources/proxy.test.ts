import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { GitHub, githubLayer } from "../../resources/github.ts";
import { send } from "../../resources/http.ts";
import { proxyFor } from "../../resources/proxy.ts";
import { ociStore } from "../../resources/stores/oci.ts";
import { reasonFor } from "../support/store-contract.ts";

afterEach(() => void vi.unstubAllEnvs());

/** A proxy that answers plain requests itself, and CONNECT with this status or not at all. It forwards nothing. */
async function proxy(connectStatus?: number) {
  const seen: string[] = [];
  const server = createServer(({ url, headers }, response) => {
    seen.push(`${url} ${headers["proxy-authorization"]}`);
    response.end('"hello"');
  });
  server.on("connect", ({ url }, socket) => {
    seen.push(`CONNECT ${url}`);
    socket.on("error", () => {}).on("end", () => socket.destroy());
    if (connectStatus) socket.end(`HTTP/1.1 ${connectStatus} No\r\ncontent-length: 0\r\n\r\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  for (const name of ["http_proxy", "https_proxy"]) vi.stubEnv(name, `http://me:SECRET@${host}`);
  for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
  return { seen, host };
}

test.each([
  ["https://a.test", { HTTPS_PROXY: "s:1", HTTP_PROXY: "p:1" }, "s:1"],
  ["http://a.test", { HTTPS_PROXY: "s:1", HTTP_PROXY: "p:1" }, "p:1"],
  ["https://a.test", { HTTP_PROXY: "p:1" }, undefined],
  ["https://a.test", { HTTPS_PROXY: "s:1", https_proxy: "http://lower:1" }, "lower:1"],
  ["https://localhost:5000", { HTTPS_PROXY: "s:1" }, undefined],
  ["https://a.test", { HTTPS_PROXY: "s:1", NO_PROXY: "*" }, undefined],
  ["https://b.a.test", { HTTPS_PROXY: "s:1", NO_PROXY: "c.test, A.test" }, undefined],
  ["https://b.a.test", { HTTPS_PROXY: "s:1", no_proxy: "*.a.test" }, undefined],
  ["https://a.test", { HTTPS_PROXY: "s:1", NO_PROXY: ".a.test:443" }, undefined],
  ["https://ba.test", { HTTPS_PROXY: "s:1", NO_PROXY: "a.test,ba.test:5000," }, "s:1"],
])("%s with %j goes through %s", (url, env, host) => expect(proxyFor(new URL(url), env)?.host).toBe(host));

test("a proxy of another kind is refused, and its password is not repeated", () =>
  expect(() => proxyFor(new URL("https://a.test"), { HTTPS_PROXY: "socks5://me:SECRET@s" })).toThrow(
    /^HTTPS_PROXY is not(?!.*SECRET)/,
  ));

test("GitHub is reached through the proxy, with its login, unless it is on loopback", async () => {
  const { seen, host } = await proxy();
  vi.stubEnv("GH_TOKEN", "t");
  for (const api of ["github.test", host]) {
    vi.stubEnv("GITHUB_API_URL", `http://${api}`);
    const asked = Effect.flatMap(GitHub, (github) => github.get("/a?b=c", Schema.String));
    expect(await Effect.runPromise(Effect.provide(asked, githubLayer))).toBe("hello");
  }
  expect(seen).toEqual([`http://github.test/a?b=c Basic ${btoa("me:SECRET")}`, "/a?b=c undefined"]);
});

test.each([404, 407])("the proxy's own %i is a failure and no miss", async (status) => {
  const { seen, host } = await proxy(status);
  const reason = await reasonFor(ociStore("oci://registry.test/r", {}, { pauses: [], timeout: 30_000 }).current("b"));
  expect(reason).toContain(`the proxy ${host} answered ${status}`);
  expect(reason).not.toContain("SECRET");
  const asked = send(new URL("https://github.test"), {}, { pauses: [], timeout: 30_000 }, new AbortController().signal);
  await expect(asked).rejects.toThrow(`the proxy ${host} answered ${status}`);
  expect(seen).toEqual(["CONNECT registry.test:443", "CONNECT github.test:443"]);
});

test.each([true, false])("a silent proxy is given up (direct: %s)", async (direct) => {
  const { host } = await proxy();
  const policy = { pauses: [], timeout: 200 };
  const asked = send(new URL("https://registry.test"), { direct }, policy, new AbortController().signal);
  await expect(asked).rejects.toThrow(`registry.test (through the proxy ${host}) was silent`);
});
