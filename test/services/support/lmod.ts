import { mkdirSync, writeFileSync } from "node:fs";
import { exportsOf } from "../../../graph/index.ts";
import { scratch } from "../../support/command.ts";
import type { Clients } from "./clients.ts";

/** A home whose login has a scheduler's clients and Debian's Lmod, with a module for each program of the same name. */
export function homeWithLmod(clients: Clients, programs: Record<string, string>, profile = "") {
  const dir = scratch({
    ".bash_profile": `${exportsOf(clients.env)}source /usr/share/lmod/lmod/init/bash
module use "$HOME/modules"\n${profile}\n`,
  });
  const install = (name: string, script: string) => {
    for (const each of ["modules", `apps/${name}`]) mkdirSync(`${dir}/${each}`, { recursive: true });
    writeFileSync(`${dir}/modules/${name}.lua`, `prepend_path("PATH", "${dir}/apps/${name}")\n`);
    writeFileSync(`${dir}/apps/${name}/${name}`, `#!/bin/bash\n${script}\n`, { mode: 0o755 });
  };
  for (const [name, script] of Object.entries(programs)) install(name, script);
  return { dir, install };
}
