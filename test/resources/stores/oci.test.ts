import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { loginFor } from "../../../resources/stores/credentials.ts";
import { ociStore } from "../../../resources/stores/oci.ts";
import { scratch } from "../../support/command.ts";
import { done, reasonFor, treeOf, variedDirectory } from "../../support/store-contract.ts";

type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;

async function serve(handler: Handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => void server.close().closeAllConnections();
  onTestFinished(close);
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}

const login = btoa("me:SECRET-password");

/** A registry that gives out tokens, and whose blobs are served by another host. `fault` answers first, if it will. */
async function mock(policy = { pauses: [1, 1], timeout: 30_000 }) {
  const held = new Map<string, Buffer>();
  const state = {
    token: "SECRET-1",
    logins: [] as string[],
    elsewhere: [] as IncomingMessage["headers"][],
    fault: (() => false) as Handler,
  };
  const storage = await serve((request, response) => {
    state.elsewhere.push(request.headers);
    if (state.fault(request, response)) return;
    const from = Number(/\d+/.exec(request.headers.range ?? "0"));
    response.writeHead(from ? 206 : 200).end(held.get(request.url!.split(/[/?]/)[2]!)!.subarray(from));
  });
  const { host, close } = await serve(async (request, response) => {
    if (state.fault(request, response)) return;
    const { method, headers } = request;
    const { pathname, searchParams } = new URL(request.url!, "http://registry");
    const [, , , kind, name = ""] = pathname.replace("/team/sub/", "/").split("/");
    const answer = (status: number, fields = {}, body?: string | Buffer) =>
      response.writeHead(status, fields).end(body);
    if (pathname === "/token") {
      state.logins.push(`${searchParams.get("service")} ${searchParams.get("scope")}`);
      return headers.authorization === `Basic ${login}` ? answer(200, {}, `{"token":"${state.token}"}`) : answer(403);
    }
    if (headers.authorization !== `Bearer ${state.token}`) {
      return answer(401, { "www-authenticate": `Bearer realm="http://${headers.host}/token",service="mock"` });
    }
    const body = await buffer(request);
    if (kind === "tags") {
      const tags = [...held.keys()].filter((key) => !/^sha256:|^upload/.test(key));
      const at = Number(searchParams.get("last"));
      const link = at + 1 < tags.length ? { link: `</v2/r/tags/list?last=${at + 1}>; rel="next"` } : {};
      return answer(200, link, JSON.stringify({ tags: tags.slice(at, at + 1) }));
    }
    if (name === "uploads") {
      const upload = searchParams.get("state") ?? `upload-SECRET-${Math.random()}`;
      held.set(upload, Buffer.concat([held.get(upload) ?? Buffer.alloc(0), body]));
      if (method !== "PUT") return answer(202, { location: `/v2/r/blobs/uploads/1?state=${upload}` });
      const digest = `sha256:${createHash("sha256").update(held.get(upload)!).digest("hex")}`;
      held.set(digest, held.get(upload)!);
      return answer(digest === searchParams.get("digest") ? 201 : 400);
    }
    if (method === "PUT") return held.set(name, body) && answer(201);
    if (method === "DELETE") return answer(405);
    if (!held.has(name)) return answer(404);
    if (kind === "manifests" || method === "HEAD") return answer(200, {}, held.get(name));
    return answer(307, { location: `http://${storage.host}/stored/${name}?signature=SECRET` });
  });
  const open = (auth = login) => {
    const DOCKER_CONFIG = scratch({ "config.json": JSON.stringify({ auths: { [host]: { auth } } }) });
    return ociStore(`oci://${host}/r`, { DOCKER_CONFIG, GITHUB_TOKEN: "SECRET-github" }, policy);
  };
  return { state, held, open, close, store: open(), storage, host };
}

const small = () => scratch({ answer: "1" });

test("logs in for what it needs, again when the token expires, and keeps the token from another host", async () => {
  const { state, store } = await mock();
  const version = await done(store.save("b", small(), { notes: {} }));
  await done(store.current("b"));
  state.token = "SECRET-2";
  const dir = scratch();
  await done(store.fetch("b", version, dir));
  expect(treeOf(dir)).toEqual(treeOf(small()));
  expect(state.logins).toEqual(["pull,push", "pull", "pull"].map((access) => `mock repository:r:${access}`));
  expect(state.elsewhere.map(({ authorization }) => authorization)).toEqual([undefined]);
});

test("a token that expires as an upload begins is renewed, and tags are read to the last page", async () => {
  const { state, store } = await mock();
  const first = await done(store.save("b", small(), { notes: {} }));
  state.fault = ({ method }) => void (method === "PATCH" && Object.assign(state, { token: "SECRET-2" }));
  const second = await done(store.save("b", variedDirectory(), { notes: {} }));
  const third = await done(store.save("b", small(), { notes: {} }));
  expect(await done(store.versions("b"))).toEqual([third, second, first]);
});

test.each([
  [401, 1],
  [403, 1],
  [429, 3],
  [500, 3],
  [503, 3],
])("%i is a failure, after %i tries, and its words are not repeated", async (status, tries) => {
  const { state, store } = await mock();
  await done(store.current("b"));
  let asked = 0;
  state.fault = ({ headers }, response) => {
    if (headers.authorization?.startsWith("Bearer")) asked++;
    return response.writeHead(status).end(headers.authorization);
  };
  const reason = await reasonFor(store.current("b"));
  expect(reason).toContain(`answered ${status}`);
  expect(reason).not.toContain("SECRET");
  expect(asked).toBe(tries);
  await reasonFor(store.versions("b"));
});

test("a wrong password, a 404 that is not the registry's own and a closed port are no misses", async () => {
  const { state, store, open, close, storage } = await mock();
  expect(await reasonFor(open(btoa("me:wrong")).current("b"))).toContain("oras login");
  state.fault = ({ url }, response) => url!.startsWith("/token") && response.writeHead(404).end();
  expect(await reasonFor(store.current("b"))).toContain("404");
  const location = `http://${storage.host}/gone?signature=SECRET`;
  state.fault = ({ url }, response) => response.writeHead(url!.startsWith("/gone") ? 404 : 307, { location }).end();
  expect(await reasonFor(store.current("b"))).toMatch(/\d answered 404$/);
  close();
  expect(await reasonFor(store.current("b"))).toContain("ECONNREFUSED");
});

test("a broken upload starts again, and a broken download goes on from where it was", async () => {
  const { state, held, store } = await mock();
  const dir = variedDirectory();
  const once = (applies: (request: IncomingMessage) => boolean, act: Handler) => {
    state.fault = (request, response) => {
      if (!applies(request)) return false;
      state.fault = () => false;
      return act(request, response);
    };
  };
  once(
    ({ method }) => method === "PATCH",
    (request) => request.once("data", () => request.destroy()),
  );
  let over = false;
  const version = await done(store.save("b", dir, { notes: {} }, (bytes, total) => (over ||= bytes > total!)));
  expect(over).toBe(false);
  once(
    ({ url }) => url!.startsWith("/stored"),
    ({ url }, response) => {
      response.write(held.get(url!.split(/[/?]/)[2]!)!.subarray(0, 1_000_000), () => response.destroy());
      return true;
    },
  );
  const fetched = scratch();
  await done(store.fetch("b", version, fetched));
  expect(treeOf(fetched)).toEqual(treeOf(dir));
  expect(state.elsewhere.map(({ range }) => range)).toEqual([undefined, expect.stringMatching(/^bytes=[1-9]\d*-$/)]);
});

test("a download that stalls is given up, and leaves nothing", async () => {
  const policy = { pauses: [], timeout: 30_000 };
  const { state, store } = await mock(policy);
  const version = await done(store.save("b", small(), { notes: {} }));
  state.fault = ({ url }, response) => {
    if (url!.includes("/blobs/")) policy.timeout = 100;
    return url!.startsWith("/stored") && [response.write("\x1f")];
  };
  const top = scratch({ "dir/answer": "mine" });
  expect(await reasonFor(store.fetch("b", version, join(top, "dir")))).toContain("was silent");
  expect(Object.keys(treeOf(top))).toEqual(["dir", "dir/answer"]);
});

/** GHCR and GitHub's packages API, which lists each manifest as a version, here one to a page. */
async function ghcr(owners: string) {
  const { held, host } = await mock();
  const api = { refusal: 0 };
  const ids: string[] = [];
  const digestOf = (bytes: Buffer) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
  const server = await serve(({ method, url, headers }, response) => {
    const { pathname, searchParams } = new URL(url!, "http://api");
    const answer = (status: number, body: unknown = { message: "refused" }, fields = {}) =>
      response.writeHead(status, fields).end(JSON.stringify(body));
    if (headers.authorization !== "token ghp_test") return answer(401);
    const [, owner, id] = /^\/(\w+)\/team\/packages\/container\/sub%2Fr\/versions(?:\/(\d+))?$/.exec(pathname) ?? [];
    if (owner !== owners) return answer(404);
    const tags = [...held].filter(([tag]) => !/^sha256:|^upload/.test(tag));
    const versions = [...new Set(tags.map(([, manifest]) => digestOf(manifest)))].reverse().map((name) => ({
      id: ids.includes(name) ? ids.indexOf(name) + 1 : ids.push(name),
      name,
    }));
    const page = Number(searchParams.get("page"));
    if (!id)
      return answer(200, versions.slice(page - 1, page), page < versions.length ? { link: '<next>; rel="next"' } : {});
    const version = versions.find((each) => each.id === Number(id));
    if (!version) return answer(404);
    if (method === "GET") return answer(200, version);
    if (api.refusal) return answer(api.refusal);
    for (const [tag, manifest] of tags) if (digestOf(manifest) === version.name) held.delete(tag);
    return response.writeHead(204).end();
  });
  vi.stubEnv("GITHUB_API_URL", `http://${server.host}`);
  vi.stubEnv("GH_TOKEN", "ghp_test");
  onTestFinished(() => void vi.unstubAllEnvs());
  const DOCKER_CONFIG = scratch({ "config.json": JSON.stringify({ auths: { [host]: { auth: login } } }) });
  return { api, store: ociStore(`oci://${host}/team/sub/r`, { DOCKER_CONFIG }, { pauses: [], timeout: 30_000 }, host) };
}

test.each(["orgs", "users"])("on GHCR, a version under /%s is deleted through the packages API", async (owners) => {
  const { api, store } = await ghcr(owners);
  const save = () => done(store.save("b", small(), { notes: {} }));
  const [first, second, third] = [await save(), await save(), await save()];
  for (api.refusal of [403, 404]) expect(await reasonFor(store.remove("b", first))).toContain("delete:packages");
  api.refusal = 0;
  expect(await reasonFor(store.remove("b", third))).toContain("is in use");
  await done(store.remove("b", first));
  expect(await done(store.versions("b"))).toEqual([third, second]);
});

test("GitHub's token is for ghcr.io alone, and Docker's helpers are asked for the rest", async () => {
  const bin = scratch({
    "config.json": '\ufeff{"credHelpers": {"registry.test": "mock"}}\r\n',
    "docker-credential-mock": `#!/bin/sh\nread -r host\necho '{"Username":"me","Secret":"'$host'"}'\n`,
  });
  fs.chmodSync(join(bin, "docker-credential-mock"), 0o755);
  const loginAt = (registry: string, realm = registry) =>
    loginFor(new URL(`https://${registry}`), new URL(`https://${realm}`), {
      GH_TOKEN: "t",
      DOCKER_CONFIG: bin,
      PATH: bin,
    });
  expect(await loginAt("ghcr.io")).toBe(`Basic ${btoa("token:t")}`);
  expect(
    await Promise.all([loginAt("ghcr.io.test"), loginAt("ghcr.io", "other.test"), loginAt("other.test", "ghcr.io")]),
  ).toEqual(Array(3).fill(undefined));
  expect(await loginAt("registry.test")).toBe(`Basic ${btoa("me:registry.test")}`);
});

test.each([
  "oci://registry.test",
  "oci://registry.test/r:tag",
  "oci://SECRET@registry.test/r",
  "oci://registry.test/a/../b",
])("%s is refused", (url) => expect(() => ociStore(url)).toThrow(/^(?!.*SECRET).*registry's address/));
