// Follows a build from directory to directory, by what CMake, make and Ninja announce.

/** Found in every line that means something to this file. */
export const DIRECTORY_CUE: RegExp = /written|Entering|Leaving/;

const BUILD_DIR = "-- Build files have been written to: ";
const MOVE = /^[\w./-]+(?:\[(\d+)\])?: (Entering|Leaving) directory [`'‘"](\/.*)['’"]$/;
/** A log that is cut or garbled may enter directories that it never leaves. */
const MOST_OPEN = 256;

export class DirectoryTracker {
  /** The build directory, once CMake has named it. */
  buildDir: string | null = null;
  /** Those entered and not left, with the depth of the make that is in each. */
  private open: { readonly level: number; readonly dir: string }[] = [];

  read(text: string): void {
    if (text.startsWith(BUILD_DIR)) this.buildDir ??= text.slice(BUILD_DIR.length);
    const [, depth, move, dir] = MOVE.exec(text) ?? [];
    if (!dir) return;
    const level = Number(depth ?? 0);
    if (move === "Entering") {
      // Ninja never says that it leaves, but only one build at a time is at the top.
      this.open = [...(level === 0 ? [] : this.open.slice(-MOST_OPEN)), { level, dir }];
    } else {
      const at = this.open.findLastIndex((each) => each.level === level && each.dir === dir);
      if (at >= 0) this.open.splice(at, 1);
    }
  }

  /** The directory from which a compiler's path starts, unless it is absolute or the log leaves that in doubt. */
  startOf(path: string): string | undefined {
    if (path.startsWith("/")) return undefined;
    const { open, buildDir } = this;
    const latest = open.at(-1);
    const isParallel =
      new Set(open.map(({ level, dir }) => `${level} ${dir}`)).size > new Set(open.map(({ level }) => level)).size;
    if (isParallel) return undefined;
    const dir = latest?.dir ?? buildDir ?? undefined;
    // In a build directory, `src/a.c` may as well be a linker's or a prefix map's name for a file of the tree.
    return path.startsWith("../") || !`${dir}/`.startsWith(`${buildDir}/`) ? dir : undefined;
  }
}
