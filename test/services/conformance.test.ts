// The conformance suite on a host that is reached through a real sshd.
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { ssh } from "../conformance/modes.ts";
import { conformance } from "../conformance/suite.ts";
import { writeFiles } from "../support/command.ts";
import { type Sshd, startSshd } from "./support/sshd.ts";

let sshd: Sshd;

beforeAll(async () => {
  // Concurrent tests share one master connection, and some run two commands at once.
  sshd = await startSshd({ server: ["MaxSessions 50"] });
  writeFiles(sshd.home, { ".bash_profile": "PATH=$HOME/bin:$PATH\n" });
});
afterAll(() => sshd?.stop());

conformance(ssh("hpc", () => ({ PATH: sshd.env.PATH, bin: join(sshd.home, "bin") })));
