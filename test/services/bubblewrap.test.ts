import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { scratch } from "../support/command.ts";
import { project } from "../support/project.ts";

test("under bubblewrap a script sees its image and its mounts, and nothing else", async () => {
  const outside = scratch({ secret: "", "data/in": "mounted\n" });
  const here = project(`
    targets:
      a:
        container: { image: ./image, mounts: ["${outside}/data:/data:ro"] }
        env: { TEXT: given }
        outputs: [out]
        run: |
          test ! -e ${outside}/secret && test ! -e /usr/bin/env
          if touch /data/new /bin/new; then exit 1; fi
          { cat /data/in /etc/release; echo $TEXT; } >out`);
  here.write({ "image/etc/release": "one\n" });
  execFileSync(
    "sh",
    [
      "-c",
      "mkdir image/bin; cp /bin/busybox image/bin; for name in sh cat touch; do ln -s busybox image/bin/$name; done",
    ],
    { cwd: here.dir },
  );
  const first = await here.make();
  expect([first.states.a, here.has("out") && here.read("out")], first.stderr).toEqual([
    "built",
    "mounted\none\ngiven\n",
  ]);
  expect((await here.make()).states.a).toBe("cached");
  here.write({ "image/etc/release": "two\n" });
  expect((await here.make()).targets.a!.reason).toBe("container changed");
});
