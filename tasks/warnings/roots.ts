// Makes paths and messages comparable between builds in different directories.
import { posix } from "node:path";
import type { Warning } from "./forms.ts";
import { withPlainSpaces } from "./visible.ts";

/** Where Omega's CMake project lies in its tree. */
export const OMEGA_PROJECT = "/components/omega";
export const TREE = "<omega>";
const BUILD = "<build>";
const RELATIVE_MENTION = /(?<![^\s('"‘`])\.\.\/[^\s:,'"’)]+/g;

export interface Directories {
  /** The source tree and the build directory, each by every absolute path that is known to name it. */
  readonly trees: readonly string[];
  readonly builds: readonly (string | null | undefined)[];
  /** The top of the CMake project, to which CMake's own paths are relative. Without it they stay as printed. */
  readonly project: string | null | undefined;
  /** Where a path that begins with `../` starts, if the log does not say. */
  readonly workDir?: string | undefined;
}

/** Takes out of paths and messages what only says where a build happened. It works on text and follows no links. */
export class Roots {
  /** Longest first, since a build directory often lies in its tree. */
  private readonly names: ReadonlyMap<string, string>;
  private readonly mention: RegExp;
  private readonly project: string | null;
  private readonly workDir: string | undefined;

  constructor({ trees, builds, project = null, workDir }: Directories) {
    // CMake may have reached the tree by another path than the one we were told.
    const elsewhere = project?.endsWith(OMEGA_PROJECT) && !trees.some((tree) => `${project}/`.startsWith(`${tree}/`));
    const alias = elsewhere ? project?.slice(0, -OMEGA_PROJECT.length) : null;
    const named = (dirs: Directories["builds"], name: string) =>
      dirs.flatMap((dir) => (dir ? [[posix.resolve(withPlainSpaces(dir)).replace(/\/$/, ""), name] as const] : []));
    const roots = [...named(builds, BUILD), ...named([...trees, alias], TREE)];
    this.names = new Map(roots.sort(([a], [b]) => b.length - a.length));
    const spellings = [...this.names.keys()].map((root) => root.replace(/[^\w/]/g, "\\$&") || "(?!)");
    this.mention = new RegExp(`(?<=^|[^\\w.]|-[IL])(?:${spellings.join("|")})(?![\\w+-]|\\.\\w)`, "g");
    this.project = project;
    this.workDir = workDir;
  }

  /** A path made absolute, if it is known where it starts and it leads into a root. `..` is collapsed. */
  private resolve(path: string, dir: string | undefined): string {
    const plain = /^\.|\/[./]/.test(path) ? posix.normalize(path) : path;
    const start = dir ?? (plain.startsWith("../") ? this.workDir : undefined);
    const full = start ? posix.resolve(start, plain) : plain;
    return full === plain || this.rootOf(full) !== undefined ? full : plain;
  }

  private rootOf(path: string): string | undefined {
    for (const root of this.names.keys()) if (path[root.length] === "/" && path.startsWith(root)) return root;
    return undefined;
  }

  /** Absolute if it can be made so, and else as printed. */
  fullPath({ path, paragraph, dir }: Warning): string | null {
    if (path === null) return null;
    if (paragraph === undefined) return this.resolve(path, dir);
    return this.project ? posix.resolve(this.project, path) : posix.normalize(path);
  }

  /** Relative to the tree, or below `<build>/`, or else as `fullPath` gives it. */
  path(warning: Warning): string | null {
    const full = this.fullPath(warning);
    const root = full === null ? undefined : this.rootOf(full);
    if (full === null || root === undefined) return full;
    return this.names.get(root) === TREE ? full.slice(root.length + 1) : BUILD + full.slice(root.length);
  }

  /** Whether a relative path, from some directory or other, could name the file that `path` gave. */
  mayName(relative: string, file: string): boolean {
    const roots = [...this.names].flatMap(([root, name]) => (name === TREE ? root : []));
    return ["", ...roots].some((root) => `${root}/${file}`.endsWith(`/${relative}`));
  }

  /** The whole message, with `<omega>` and `<build>` for the roots. */
  message({ message, paragraph, dir }: Warning): string {
    return (paragraph ?? message)
      .replace(RELATIVE_MENTION, (path) => this.resolve(path, dir))
      .replace(this.mention, (root) => this.names.get(root) ?? root);
  }
}
