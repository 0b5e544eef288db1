// Writes the bash that runs a script under Docker, Podman, Apptainer or bubblewrap.
import { posix } from "node:path";
import { type Contained, type ContainerSpec, commandLine, sh } from "../../graph/index.ts";

export type Engine = "docker" | "podman" | "podman-hpc" | "apptainer" | "bwrap";

interface Mount {
  readonly from: string;
  readonly to: string;
  readonly readOnly: boolean;
}

/** Runs the script with bash, or with sh in an image that has no bash. */
const interpreter = 'if command -v bash >/dev/null; then exec bash -e -o pipefail -c "$1"; fi; exec sh -e -c "$1"';

const bound = ({ from, to, readOnly }: Mount): string => `${from}:${to}${readOnly ? ":ro" : ""}`;

/** The engine's command line. It names variables but never their values, which the engine reads from its environment. */
function launcher(
  engine: Engine,
  image: string,
  { user }: ContainerSpec,
  { cwd, variables }: Contained,
  mounts: readonly Mount[],
): string {
  switch (engine) {
    case "docker":
    case "podman":
    case "podman-hpc": {
      // What the script writes should belong to the user, and not to the image's root.
      const ours = engine === "docker" ? '--user "$(id -u):$(id -g)"' : "--userns=keep-id";
      const named = user === "image" ? "" : sh`--user ${user ?? ""}`;
      const who = user === undefined ? ours : named;
      const options = [
        ...mounts.flatMap((mount) => ["-v", bound(mount)]),
        ...variables.flatMap((name) => ["-e", name]),
      ];
      return `${engine} run --rm --init ${who} ${commandLine([...options, "-w", cwd, image])}`;
    }
    case "apptainer": {
      const passed = variables.map((name) => `APPTAINERENV_${name}="$${name}" `).join("");
      const options = mounts.flatMap((mount) => ["--bind", bound(mount)]);
      return passed + commandLine(["apptainer", "exec", "--cleanenv", "--no-home", ...options, "--pwd", cwd, image]);
    }
    case "bwrap": {
      // The image's top level is bound entry by entry, so that mount points can be made beside it.
      const root = `root=(); for entry in ${sh`${image}`}/*; do
        case \${entry##*/} in proc | dev | tmp) continue ;; esac
        if [ -L "$entry" ]; then root+=(--symlink "$(readlink "$entry")"); else root+=(--ro-bind "$entry"); fi
        root+=("/\${entry##*/}")
      done`;
      const binds = mounts.flatMap(({ from, to, readOnly }) => [readOnly ? "--ro-bind" : "--bind", from, to]);
      const path = [
        "--setenv",
        "PATH",
        "/usr/local/bin:/usr/bin:/bin",
        "--setenv",
        "HOME",
        "/tmp",
        "--unsetenv",
        "TMPDIR",
      ];
      const own = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"];
      return `${root}\nbwrap --unshare-all --die-with-parent "\${root[@]}" ${commandLine([...own, ...binds, ...path, "--chdir", cwd])}`;
    }
  }
}

/** Bash that runs a script in an image. It creates a missing writable mount first, or Docker would create it as root. */
export function commandFor(engine: Engine, image: string, spec: ContainerSpec, contained: Contained): string {
  const declared = spec.mounts.map((mount): Mount => {
    const [from = "", to = "", mode] = mount.split(":");
    return { from: posix.resolve(contained.cwd, from), to, readOnly: mode === "ro" };
  });
  const shared = [...new Set(contained.shared)].sort().map((dir) => ({ from: dir, to: dir, readOnly: false }));
  const makes = declared.map(({ from, readOnly }) =>
    readOnly
      ? sh`[ -e ${from} ] || { echo cannot mount ${from}: no such file or directory; exit 1; }`
      : sh`[ -e ${from} ] || mkdir -p ${from}`,
  );
  const start = launcher(engine, image, spec, contained, [...shared, ...declared]);
  return [...makes, `${start} ${commandLine(["sh", "-c", interpreter, "sh", contained.script])}`].join("\n");
}
