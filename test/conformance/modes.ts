// The five ways to run a target, as data, so that one scenario can be run in each.

export type ModeName = "plain" | "dir" | "on" | "job" | "ssh";

export interface Mode {
  readonly name: ModeName;
  /** The pipeline's one host. Without it, targets have no `on`. */
  readonly host?: { readonly ssh?: string };
  /** Where targets run, relative to the project. The default is the project itself. */
  readonly root?: string;
  /** The PATH that finds `ssh`, and a folder on the host's own PATH. Both are known only once the server has started. */
  readonly server?: () => { readonly PATH: string; readonly bin: string };
}

export const plain: Mode = { name: "plain" };
export const dir: Mode = { name: "dir" };
export const on: Mode = { name: "on", host: {} };
export const job: Mode = { name: "job", host: {}, root: "scratch" };

/** The server shares this computer's disk, so that a test can reach the files under its root. */
export const ssh = (alias: string, server: Mode["server"]): Mode => ({
  name: "ssh",
  host: { ssh: alias },
  root: "../remote",
  server,
});

/** The modes whose work outlives the command. */
export const withHost: ModeName[] = ["on", "job", "ssh"];
export const withoutDir: ModeName[] = ["plain", ...withHost];
/** For a scenario that gives its target a `dir`, in which the mode plain would only repeat the mode `dir`. */
export const notPlain: ModeName[] = ["dir", ...withHost];
