import { chmodSync } from "node:fs";
import { join } from "node:path";
import { command, scratch } from "./command.ts";

/** Pipelines to complete in, and an environment with the built command on its PATH. */
export function completionProject() {
  const cwd = scratch({
    "bin/omega-pipeline": `#!/bin/sh\nexec "${process.execPath}" "${command}" "$@"\n`,
    "pipeline.yaml": `version: 1
params:
  sites: { type: list, default: [aurora, frontier] }
  depth: { choices: [quick, full] }
targets:
  report: { description: "One: for each site", for: "\${{ params.sites }}", run: touch ran }
  ship: { outward: deploy, run: touch ran }
`,
    "sub dir/other.yaml": "version: 1\ntargets:\n  elsewhere: { run: touch ran }\n",
    "broken.yaml": "version: 1\ntargets:\n  a: { rnu: x }\n",
  });
  chmodSync(join(cwd, "bin/omega-pipeline"), 0o755);
  return { cwd, env: { PATH: `${join(cwd, "bin")}:${process.env.PATH}`, HOME: cwd, LANG: "C.UTF-8", TERM: "dumb" } };
}
