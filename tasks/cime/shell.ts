import { sh } from "../../graph/shell.ts";

/** Bash that runs a program in a clean login shell with CIME's environment. Polaris's variables would alter a build. */
export function withCime(loadScript: string, dir: string, command: readonly string[]): string {
  const login = sh`source ${loadScript} && cd ${dir} && ${command}`;
  return sh`env -i HOME="$HOME" USER="$USER" LOGNAME="$USER" TERM=dumb /bin/bash -l -c ${login}`;
}
