import { readdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { pathsIn } from "../../tasks/omega/upkeep/cited.ts";
import { scratch, until } from "../support/command.ts";
import { project } from "../support/project.ts";

const now = ["--keep-days", "0"];

async function clean(p: ReturnType<typeof project>, ...args: string[]) {
  const ended = await p.run(["clean", "--json", ...args]);
  const { hosts } = JSON.parse(ended.stdout);
  const items = hosts.flatMap((host: any) => host.items);
  const at = (path: string) => items.find((item: any) => item.path === p.path(path));
  return {
    ...ended,
    hosts,
    at,
    states: (kind: string) =>
      items
        .filter((i: any) => i.kind === kind)
        .map((i: any) => i.state)
        .sort(),
  };
}

const sims = (script = "echo $v >out") => `
  params: { v: { default: a }, names: { type: list, default: [x] } }
  hosts: { hpc: { root: hpc } }
  targets:
    sim:
      for: { name: "\${{ params.names }}" }
      on: hpc
      dir: runs/\${{ name }}
      env: { v: "\${{ params.v }}" }
      outputs: [out]
      run: echo $name >>$RAN; ${script}`;

test("only --delete deletes, and only what is old and unused", async () => {
  const p = project(sims(), { "hpc/runs/mine/notes": "" });
  await p.make(["--names", "x,y", "--v", "b"]);
  await p.make();
  p.ran();
  const recent = await clean(p, "--delete");
  expect([...recent.states("dir"), ...recent.states("set-aside")]).toEqual(["kept", "kept", "kept"]);

  const listed = await clean(p, ...now);
  expect(listed.at("hpc/runs/x")).toMatchObject({ state: "kept", reason: "sim:x uses it with these parameters" });
  expect(listed.at("hpc/runs/y").state).toBe("unused");
  expect(listed.at("hpc/runs/y").bytes).toBeGreaterThan(0);
  expect(readdirSync(p.path("hpc/runs")).sort()).toEqual([".set-aside", "mine", "x", "y"]);

  const deleted = await clean(p, ...now, "--delete");
  expect(deleted.status).toBe(0);
  expect(readdirSync(p.path("hpc/runs")).sort()).toEqual(["mine", "x"]);
  for (const kind of ["records", "attempts"]) expect(deleted.states(kind)).toEqual(["deleted", "deleted", "kept"]);
  expect((await p.make(["--names", "x,y"])).states).toEqual({ "sim:x": "cached", "sim:y": "built" });
});

test("it keeps live work, what lies behind a link, and what it cannot judge", async () => {
  const go = `${scratch()}/go`;
  const p = project(sims(`[ $name != live ] || until [ -e ${go} ]; do sleep 0.1; done; echo >out`));
  await p.make(["--names", "old"]);
  const making = p.start(["make", "--names", "live"]);
  try {
    await until(() => p.noted().includes("live"));
    expect((await clean(p, ...now)).at("hpc/runs/live").reason).toContain("under way");
    renameSync(p.path("hpc/runs/old"), p.path("elsewhere"));
    symlinkSync(p.path("elsewhere"), p.path("hpc/runs/old"));
    expect((await clean(p, ...now, "--delete")).at("hpc/runs/old").reason).toContain("symbolic link");
  } finally {
    writeFileSync(go, "");
  }
  expect((await making.ended).status).toBe(0);
  expect(p.has("elsewhere/out")).toBe(true);

  p.define(
    sims()
      .replace("params.names }}", "names }}")
      .replace("targets:", `targets:\n    names: { run: 'echo "[]" >$VALUE' }`),
  );
  expect((await clean(p, ...now, "--delete")).at("hpc/runs/live").reason).toContain("may still use it");
});

test("nothing goes once other work has begun since it looked", async () => {
  const p = project(sims());
  await p.make(["--names", "y"]);
  const bin = scratch();
  const du = `#!/bin/bash\nsleep 0.05; mkdir -p ${p.path("hpc/.omega-pipeline/open/another")}; PATH=\${PATH#*:} exec du "$@"\n`;
  writeFileSync(`${bin}/du`, du, { mode: 0o755 });
  const { text } = await p.run(["clean", ...now, "--delete"], { PATH: `${bin}:${process.env.PATH}` });
  expect(text).toMatch(/kept .* runs\/y +other work went on here/);
  expect(p.has("hpc/runs/y/out")).toBe(true);
});

test("a deletion that stopped halfway is finished by the next", async () => {
  const p = project(sims());
  await p.make(["--names", "y"]);
  const bin = scratch();
  writeFileSync(`${bin}/rm`, "#!/bin/sh\necho 'Input/output error' >&2; exit 1\n", { mode: 0o755 });
  const { status, text } = await p.run(["clean", ...now, "--delete"], { PATH: `${bin}:${process.env.PATH}` });
  expect([status, p.has("hpc/runs/y")], text).toEqual([1, false]);
  expect((await clean(p, "--delete")).states("set-aside")).toEqual(["deleted"]);
  expect(readdirSync(p.path("hpc/runs/.set-aside"))).toEqual([]);
});

test("the store loses what was least recently built or restored", async () => {
  const p = project(`
    params: { v: { default: c } }
    targets:
      big: { env: { v: "\${{ params.v }}" }, outputs: [out], run: 'printf %1024s $v >out' }`);
  const make = async (v: string) => (await p.make(["--v", v])).states.big;
  for (const v of ["a", "b", "a", "c"]) await make(v);
  expect((await clean(p, ...now, "--store-size", "2K", "--delete")).states("store")).toEqual([
    "deleted",
    "kept",
    "kept",
  ]);
  expect([await make("c"), await make("a"), await make("b")]).toEqual(["cached", "restored", "built"]);
});

test("a host out of reach is named, and a wrong size is refused", async () => {
  const p = project(sims().replace("hpc: {", "far: { ssh: far }, hpc: {"));
  const bin = scratch();
  writeFileSync(`${bin}/ssh`, '#!/bin/sh\n[ "$1" != -G ] || exit 0\necho "Connection refused" >&2; exit 255\n', {
    mode: 0o755,
  });
  await p.make(["--names", "y"]);
  const { status, text } = await p.run(["clean", ...now, "--delete"], { PATH: `${bin}:${process.env.PATH}` });
  expect([status, p.has("hpc/runs/y")], text).toEqual([4, false]);
  expect(text).toMatch(/^far: /m);
  expect(await p.run(["clean", "--store-size", "5"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("500M"),
  });
});

test("paths are found in prose, code and tables, and not in URLs", () => {
  const text = "See /a/b. (/c/d\\_e/), `/f g/h`|/i/j.log:12| https://x.org/k/l and/or/m /n **/o/p**";
  expect(pathsIn(text).sort()).toEqual(["/a/b", "/c/d_e", "/f g/h", "/i/j.log", "/o/p"]);
});
