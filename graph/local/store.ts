import {
  chmodSync,
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmdirSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { creating, fileNameFor, replaceWith } from "../disk.ts";
import type { Contents, ResultRecord } from "../record.ts";
import { hashFile } from "./hashes.ts";
import type { Workspace } from "./workspace.ts";

/** The hash of a regular file's contents; undefined for a link or a directory. */
export const hashIn = (content: string): string | undefined => /^[0-9a-f]{64}/.exec(content)?.[0];

/** Below this many bytes, reading and writing is quicker than asking the system to copy. */
const smallFile = 65_536;

const copy = (from: string, to: string): void => copyFileSync(from, to, constants.COPYFILE_FICLONE);

export interface Displaced {
  readonly file: string;
  readonly kept: string;
}

/** Outputs kept by content, so that any earlier result can be put back. */
export class ContentStore {
  constructor(
    private readonly state: string,
    private readonly workspace: Workspace,
  ) {}

  pathOf(hash: string): string {
    return `${this.state}/store/${hash}`;
  }

  #holds(content: string): boolean {
    const hash = hashIn(content);
    return hash === undefined || existsSync(this.pathOf(hash));
  }

  holdsAll(outputs: Contents): boolean {
    return Object.values(outputs).every((content) => this.#holds(content));
  }

  /** Returns the modes of the files that are private to their owner. */
  keep(outputs: Contents): ResultRecord["modes"] {
    const modes: Record<string, number> = {};
    for (const [path, content] of Object.entries(outputs)) {
      const hash = hashIn(content);
      if (hash === undefined) continue;
      const file = this.workspace.absolute(path);
      const { mode, size } = statSync(file);
      const save = (to: string) =>
        size < smallFile ? writeFileSync(to, readFileSync(file), { mode }) : copy(file, to);
      if (!this.#holds(content)) replaceWith(this.pathOf(hash), save);
      if ((mode & 0o004) === 0) modes[path] = mode & 0o777;
    }
    return Object.keys(modes).length > 0 ? modes : undefined;
  }

  /**
   * Takes files out of the workspace, so that nothing stale can pass for new. One whose contents are not in the store,
   * such as an edit made by hand, goes to the target's folder under `replaced`; these are returned.
   */
  clear(target: string, present: Contents): readonly Displaced[] {
    const saved: Displaced[] = [];
    for (const [path, content] of Object.entries(present)) {
      const file = this.workspace.absolute(path);
      if (!this.#holds(content)) {
        const kept = join(this.state, "replaced", fileNameFor(target), `${content.slice(0, 8)}-${basename(path)}`);
        replaceWith(kept, (temporary) => copy(file, temporary));
        saved.push({ file, kept });
      }
      if (content === "dir") rmdirSync(file);
      else rmSync(file, { force: true });
    }
    return saved;
  }

  /** After a failure, returns displaced files to the places that are still empty. */
  giveBack(displaced: readonly Displaced[]): void {
    for (const { file, kept } of displaced)
      if (!existsSync(file)) replaceWith(file, (temporary) => copy(kept, temporary));
  }

  /** Puts back one output, which must be absent. False if the stored copy turns out to be damaged. */
  restore(path: string, content: string, mode?: number): boolean {
    const file = this.workspace.absolute(path);
    const hash = hashIn(content);
    if (content === "dir") mkdirSync(file, { recursive: true });
    else if (hash === undefined) creating(file, () => symlinkSync(content.slice("link:".length), file));
    else if (hashFile(this.pathOf(hash)) !== hash) {
      rmSync(this.pathOf(hash));
      return false;
    } else {
      // `clean` goes by this time.
      utimesSync(this.pathOf(hash), new Date(), new Date());
      replaceWith(file, (temporary) => {
        copy(this.pathOf(hash), temporary);
        chmodSync(temporary, mode ?? (content.endsWith("+x") ? 0o755 : 0o644));
      });
    }
    return true;
  }
}
