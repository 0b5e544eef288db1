import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { commandLine, quote } from "../../graph/index.ts";
import { command, made, type Options, run, scratch, writeFiles } from "./command.ts";

const root = join(command, "../..");
const fixture = join(root, "fixtures/prism");

/**
 * The rig's programs. Those in bin/ note their calls. Real mpirun listens on every address, so it gets none but
 * loopback. From there it cannot reach Slurm, so in a job too it starts the ranks itself.
 */
function programs(checkout: string, mpi: boolean) {
  const note = (what: string) => `echo ${what} >>${quote(join(checkout, "calls"))}`;
  const writer = JSON.stringify(commandLine([process.execPath, join(fixture, "write-hdf5.js")]));
  const compile = mpi
    ? "mpicc -o $exe src/prism.c $(pkg-config --cflags --libs hdf5)"
    : `cc -o $exe ${quote(`-DWRITER=${writer}`)} src/prism.c`;
  const real = mpi && execFileSync("sh", ["-c", "command -v mpirun"], { encoding: "utf8" }).trim();
  const launch = real
    ? `exec unshare -rn sh -c 'PATH=$PATH:/sbin:/usr/sbin ip link set lo up && exec "$@"' - ${real} --allow-run-as-root --oversubscribe --mca ras ^slurm --mca plm ^slurm --mca btl self,vader --mca oob_tcp_if_include lo "$@"`
    : 'while [ "${1#-}" != "$1" ]; do case $1 in -np | -n) export RANKS=$2; shift ;; esac; shift; done; exec "$@"';
  return {
    "bin/fobis": `${note('fobis "$@"')}
case $3 in *fnl*) exe=exe/adam_prism_fnl ;; *) exe=exe/adam_prism_cpu ;; esac
[ -f fobos ] || { echo "there is no fobos here" >&2; exit 1; }
mkdir -p exe && ${compile} -lm`,
    "bin/mpirun": `${note('mpirun "$PWD"')}\n${launch}`,
  };
}

/** A checkout of the toy, with these of the fixture's cases and the packaged pipeline in its regression directory. */
export function prism({ mpi = false, cases = readdirSync(join(fixture, "regression")), program = command } = {}) {
  const checkout = scratch();
  cpSync(join(fixture, "checkout"), checkout, { recursive: true });
  const dir = join(checkout, "src/tests/prism/regression");
  cpSync(join(fixture, "src"), join(checkout, "src"), { recursive: true });
  for (const name of cases) cpSync(join(fixture, "regression", name), join(dir, name), { recursive: true });
  writeFiles(dir, { "pipeline.yaml": "version: 1\ninclude: [prism]\n" });
  for (const [file, script] of Object.entries(programs(checkout, mpi))) {
    writeFiles(checkout, { [file]: `#!/bin/bash\n${script}\n` });
    chmodSync(join(checkout, file), 0o755);
  }
  const path = `${join(checkout, "bin")}:${process.env.PATH}`;
  const self = {
    checkout,
    /** The regression directory. */
    dir,
    /** PATH with the rig's fobis and mpirun. */
    PATH: path,
    path: (file: string) => join(dir, file),
    read: (file: string) => readFileSync(join(dir, file), "utf8"),
    write: (files: Record<string, string>) => writeFiles(dir, files),
    run: (args: string[], env?: Options["env"]) =>
      run(args, { cwd: dir, program, env: { PATH: path, HOME: join(checkout, "home"), ...env } }),
    make: async (args: string[] = [], env?: Options["env"]) =>
      made(await self.run(["make", "--json", "--verbose", ...args], env)),
    /** The calls since the last look, as `fobis ARGS` and `mpirun DIR`, sorted. */
    calls() {
      const file = join(checkout, "calls");
      const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
      rmSync(file, { force: true });
      return lines.sort();
    },
  };
  return self;
}
