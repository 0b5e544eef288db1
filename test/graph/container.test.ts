import { chmodSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { project } from "../support/project.ts";

const digestOf = (digit: string) => `ghcr.io/x/image@sha256:${digit.repeat(64)}`;

/** Notes its calls and answers as the engines do. `registry` holds what the tag means now, and `pulled` what it meant. */
const standIn = `#!/bin/bash
here=\${0%/bin/*} engine=\${0##*/}
printf '%s\\n' "$engine $*" | head -n 1 >>"$here/calls"
[ ! -e "$here/$engine.down" ] || { echo "failed to connect to the docker API at unix:///var/run/docker.sock; check if the path is correct and if the daemon is running" >&2; exit 1; }
case $1 in
  image) [ -e "$here/pulled" ] && echo "[\\"$(cat "$here/pulled")\\"] sha256:${"f".repeat(64)}" || { echo "Error: No such image" >&2; exit 1; } ;;
  pull) [ -e "$here/registry" ] || { echo "manifest unknown" >&2; exit 1; }
    if [ $engine = apptainer ]; then cp "$here/registry" "$3"; else cp "$here/registry" "$here/pulled"; fi ;;
  *) while [ "$1" != sh ]; do shift; done; exec "$@" ;;
esac`;

function withEngines(container: string, more = "") {
  const engines = ["docker", "podman", "apptainer"].map((name) => [`bin/${name}`, standIn]);
  const here = project(
    `hosts: { here: {} }
targets:
  a: { container: ${container}, ${more} env: { TEXT: "a 'b'" }, pass-env: [TOKEN], outputs: [out], run: 'echo "$TEXT $TOKEN" >out; echo 1 >$VALUE' }`,
    { ...Object.fromEntries(engines), registry: digestOf("1") },
  );
  for (const [path] of engines) chmodSync(here.path(path!), 0o755);
  const make = (...args: string[]) =>
    here.make(args, { PATH: `${here.path("bin")}:${process.env.PATH}`, TOKEN: "s3cr3t" });
  return { here, make, calls: () => here.read("calls").replaceAll(here.dir, "DIR") };
}

describe.concurrent("container", () => {
  test("the manual's example runs", async () => {
    const { here, make, calls } = withEngines("none");
    const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync("docs/guide/containers.md", "utf8"))!;
    const pipeline = `version: 1\ntargets:\n${example!.replace(/^/gm, "  ")}`;
    here.write({ "pipeline.yaml": pipeline, "inputdata/mesh": "", "run-tests": "#!/bin/sh\necho 1 >$VALUE" });
    chmodSync(here.path("run-tests"), 0o755);
    expect((await make()).targets.test).toMatchObject({ state: "built", value: 1 });
    expect(calls()).toContain("-v DIR/inputdata:/data:ro -v DIR/scratch:/scratch");
  });

  test("a script has its arrays inside, also those too long for a command line", async () => {
    const { here, make } = withEngines("none");
    here.write(Object.fromEntries(Array.from({ length: 100 }, (_, index) => [`in/${"a b".repeat(50)}${index}`, ""])));
    here.define(`targets:
  a: { container: "ghcr.io/x/image:1", inputs: [in], outputs: [out], run: 'ls "\${INPUTS[@]}" | grep -c . >$OUTPUTS' }`);
    await make();
    expect(here.read("out")).toBe("100\n");
  });

  test("the digest is run and keyed, not the tag, and no value is on the command line", async () => {
    const { here, make, calls } = withEngines(
      `{ image: "ghcr.io/x/image:new", mounts: ["data:/data", "bin:/tools:ro"] }`,
    );
    expect((await make("-n")).states.a).toBe("pending");
    expect(calls()).not.toContain("pull");
    expect((await make()).targets.a).toMatchObject({ state: "built", value: 1 });
    const user = `${process.getuid!()}:${process.getgid!()}`;
    expect(calls()).toContain(
      `docker run --rm --init --user ${user} -v DIR:DIR -v DIR/data:/data -v DIR/bin:/tools:ro -e TOKEN -e TEXT -e VALUE -w DIR ${digestOf("1")} sh -c`,
    );
    expect([here.read("out"), here.has("data"), calls().includes("s3cr3t")]).toEqual(["a 'b' s3cr3t\n", true, false]);
    expect((await make()).states.a).toBe("cached");
    here.write({ pulled: digestOf("2") });
    expect((await make()).targets.a).toMatchObject({ state: "built", reason: "container changed" });
  });

  test("an engine without its daemon gives way to the next, on a host too", async () => {
    const { here, make, calls } = withEngines("ghcr.io/x/image:new", "on: here,");
    here.write({ "docker.down": "" });
    expect((await make()).states.a).toBe("built");
    expect(calls()).toContain("podman run --rm --init --userns=keep-id -v DIR:DIR");
    here.write({ "podman.down": "" });
    expect((await make()).states.a).toBe("built");
    expect(calls()).toMatch(
      /apptainer pull --force \S+ docker:\/\/ghcr.io\/x\/image:new\napptainer exec --cleanenv --no-home --bind DIR:DIR --pwd DIR \S+\.sif sh/,
    );
  });

  test("an image that cannot be pulled fails the target", async () => {
    const { here, make } = withEngines("ghcr.io/x/image:gone");
    here.remove("registry");
    expect((await make()).targets.a).toMatchObject({
      state: "failed",
      reason: "cannot pull ghcr.io/x/image:gone: manifest unknown. Check its name, your login and the network",
    });
  });
});
