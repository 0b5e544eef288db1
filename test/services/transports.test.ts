import { afterAll, beforeAll, describe, vi } from "vitest";
import { contract, open } from "../resources/hosts/contract.ts";
import { writeFiles } from "../support/command.ts";
import { type Sshd, startSshd } from "./support/sshd.ts";

const unrulyLogin = {
  ".bashrc": "echo 'from bashrc'; read -r answer; printf 'no newline'\n",
  ".bash_profile": `echo 'Welcome! *** 000'; echo 'Maintenance on Tuesday' >&2
read -r answer; cat >/dev/null
export FROM_LOGIN='two
lines=1' BASH_ENV=~/noisy
umask 027
trap 'echo bye' EXIT; trap '' TERM; trap 'echo step' DEBUG
shopt -s expand_aliases; alias exec=false printf=false cat=false
stat() { echo wrong; }; export -f stat
\\exec 3>/dev/null >/dev/null
set -euC; export SHELLOPTS
`,
  noisy: "echo noise\n",
};

describe.each(["openssh", "ssh2"] as const)("%s, after an unruly login", (by) => {
  let rig: Sshd;
  beforeAll(async () => {
    rig = await startSshd({ master: by === "openssh" });
    writeFiles(rig.home, unrulyLogin);
    vi.stubEnv("PATH", rig.env.PATH);
  });
  afterAll(async () => {
    vi.unstubAllEnvs();
    await rig.stop();
  });
  contract(() => open({ by, destination: "hpc" }), 100);
});

describe("local", () => contract(() => open({ by: "local", home: "/" }), 100));
