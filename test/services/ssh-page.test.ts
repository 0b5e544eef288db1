import { execFileSync } from "node:child_process";
import { userInfo } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { blocksOf } from "../support/manual.ts";
import { project } from "../support/project.ts";
import { startSshd } from "./support/sshd.ts";

test("as docs/guide/hosts.md sets them up, one host uses the user's own login and the other makes one", async () => {
  const rig = await startSshd({ alias: "my-alias", master: false });
  onTestFinished(() => rig.stop());
  const configuration = blocksOf("docs/guide/hosts.md", "")[0]!.replace("~/.ssh", rig.dir).split("\n");
  rig.configure(configuration.filter((line) => !line.trim().startsWith("Host")));
  execFileSync("ssh", ["-fN", "my-alias"], { env: rig.env, stdio: "ignore" });
  onTestFinished(async () => void (await rig.ssh("-O", "exit", "my-alias")));

  const hosts = blocksOf("docs/guide/hosts.md", "yaml")[0]!.replace(
    /me@[\w.:]+/,
    `${userInfo().username}@127.0.0.1:${rig.port}`,
  );
  const here = project(`${hosts}targets: { a: { on: hpc, run: "true" }, b: { on: lab, run: "true" } }`);
  expect([(await here.make(["a"], rig.env)).states, rig.logins()]).toEqual([{ a: "built" }, 1]);
  expect([(await here.make(["b"], rig.env)).states, rig.logins()]).toEqual([{ b: "built" }, 2]);
});
