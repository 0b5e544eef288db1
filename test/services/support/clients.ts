import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { exportsOf, quote } from "../../../graph/index.ts";
import { scratch } from "../../support/command.ts";

export type Role = "submit" | "query" | "cancel";

/**
 * `down`: the server cannot be reached. `limit`: too many jobs are queued. `timeout`: no answer, and nothing was done.
 * `lose-reply`: the same words, though it was done. `garble`: nonsense and status 0. `banner`: noise around the answer.
 */
export type Fault = "down" | "limit" | "timeout" | "lose-reply" | "garble" | "banner" | "hang";

export interface System {
  /** The real programs' paths, by role. */
  programs: Record<Role, string[]>;
  env: Record<string, string>;
  /** What a client prints after its name. */
  says: { down: string; limit: string; timeout: string };
}

/** A scheduler's clients behind wrappers, in a directory of their own. Putting `bin` on PATH is all that is needed. */
export function clientsOf({ programs, env, says }: System) {
  const dir = scratch();
  const bin = join(dir, "bin");
  mkdirSync(bin);
  for (const [role, paths] of Object.entries(programs)) {
    for (const path of paths) {
      const name = path.split("/").at(-1)!;
      const script = `#!/bin/bash
${exportsOf(env)}dir=${quote(dir)} fault=
echo "${name} $*" >>"$dir/${role}.calls"
for ticket in "$dir"/faults-${role}/*; do
  { read -r fault <"$ticket"; } 2>/dev/null && { [ "\${ticket##*/}" = always ] || rm "$ticket" 2>/dev/null; } && break
  fault=
done
fail() { echo "${name}: $1" >&2; exit 1; }
real() { ${quote(path)} "$@" && echo "\${PWD//$'\\n'/ } $*" >>"$dir/${role}.done"; }
case $fault in
  down) fail ${quote(says.down)} ;;
  limit) fail ${quote(says.limit)} ;;
  timeout) fail ${quote(says.timeout)} ;;
  lose-reply) real "$@" >/dev/null; fail ${quote(says.timeout)} ;;
  garble) echo '<html>502 Bad Gateway' ;;
  hang) exec sleep 100 ;;
  banner) printf '*** Maintenance ***\\n2027\\n'; echo 'Your project has used 93%' >&2; real "$@" && echo 'Call 555 0100' ;;
  *) real "$@" ;;
esac
`;
      writeFileSync(join(bin, name), script, { mode: 0o755 });
    }
  }
  const lines = (file: string) =>
    existsSync(join(dir, file)) ? readFileSync(join(dir, file), "utf8").split("\n").filter(Boolean) : [];
  const heal = (role?: Role) => {
    for (const each of role ? [role] : Object.keys(programs))
      rmSync(join(dir, `faults-${each}`), { recursive: true, force: true });
  };
  const all = { ...env, PATH: `${bin}:${process.env.PATH}`, OMEGA_PIPELINE_POLL: "0.3", OMEGA_PIPELINE_GRACE: "2" };
  return {
    bin,
    /** For the command: PATH, and a short poll and grace. */
    env: all,
    /** A line for each job that the scheduler accepted: the directory, then the arguments. */
    submissions: () => lines("submit.done"),
    /** A line for each call, whatever came of it. */
    calls: (role: Role) => lines(`${role}.calls`),
    /** Makes the next calls go wrong: `times` of them, or all until `heal`. */
    fault(role: Role, fault: Fault, times?: number) {
      heal(role);
      mkdirSync(join(dir, `faults-${role}`));
      for (const ticket of times === undefined ? ["always"] : Array(times).keys())
        writeFileSync(join(dir, `faults-${role}`, String(ticket)), `${fault}\n`);
    },
    heal,
    /** Runs a program as the user would, and gives its output. */
    run: async (program: string, ...args: string[]) =>
      (await promisify(execFile)(program, args, { cwd: dir, env: { HOME: dir, ...all } })).stdout.trim(),
  };
}

export type Clients = ReturnType<typeof clientsOf>;
