// Runs programs in CIME's environment.
import { quote, sh } from "../../../graph/index.ts";
import { cleanLogin } from "../polaris/invoke.ts";

/** Bash that runs a program with CIME's environment, and none of Polaris's. */
export const withCime = (loadScript: string, dir: string, command: readonly string[]): string =>
  `${cleanLogin} ${quote(sh`source ${loadScript} && cd ${dir} && ${command}`)}`;
