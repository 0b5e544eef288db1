// Makes paths and messages comparable between builds in different directories.
import { posix } from "node:path";
import type { Warning } from "./forms.ts";

/** Where Omega's CMake project lies in its tree. */
export const OMEGA_PROJECT = "/components/omega";
export const TREE = "<omega>";
const BUILD = "<build>";

export interface Directories {
  /** The source tree and the build directory, each by every absolute path that is known to name it. */
  readonly trees: readonly string[];
  readonly builds: readonly (string | null | undefined)[];
  /** The top of the CMake project, to which CMake's own paths are relative. Without it they stay as printed. */
  readonly project: string | null | undefined;
}

/** Takes out of paths and messages what only says where a build happened. It works on text and follows no links. */
export class Roots {
  /** Longest first, since a build directory often lies in its tree. */
  private readonly names: ReadonlyMap<string, string>;
  private readonly mention: RegExp;
  private readonly project: string | null;

  constructor({ trees, builds, project = null }: Directories) {
    // CMake may have reached the tree by another path than the one we were told.
    const elsewhere = project?.endsWith(OMEGA_PROJECT) && !trees.some((tree) => `${project}/`.startsWith(`${tree}/`));
    const alias = elsewhere ? project?.slice(0, -OMEGA_PROJECT.length) : null;
    const named = (dirs: Directories["builds"], name: string) =>
      dirs.flatMap((dir) => (dir ? [[posix.resolve(dir).replace(/\/$/, ""), name] as const] : []));
    const roots = [...named(builds, BUILD), ...named([...trees, alias], TREE)];
    this.names = new Map(roots.sort(([a], [b]) => b.length - a.length));
    const spellings = [...this.names.keys()].map((root) => root.replace(/[^\w/]/g, "\\$&") || "(?!)");
    this.mention = new RegExp(`(?<=^|[^\\w.]|-[IL])(?:${spellings.join("|")})(?![\\w+-]|\\.\\w)`, "g");
    this.project = project;
  }

  /** Relative to the tree, or below `<build>/`, or else as printed; `..` is collapsed. */
  path({ path, paragraph }: Warning): string | null {
    if (path === null) return null;
    let full = paragraph !== undefined && this.project ? posix.resolve(this.project, path) : path;
    if (/^\.|\/[./]/.test(full)) full = posix.normalize(full);
    for (const [root, name] of this.names) {
      if (full[root.length] !== "/" || !full.startsWith(root)) continue;
      return name === TREE ? full.slice(root.length + 1) : name + full.slice(root.length);
    }
    return full;
  }

  /** The whole message, with `<omega>` and `<build>` for the roots. */
  message({ message, paragraph }: Warning): string {
    return (paragraph ?? message).replace(this.mention, (root) => this.names.get(root) ?? root);
  }
}
