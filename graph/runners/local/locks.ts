// Locks between commands.

import {
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { hostname } from "node:os";
import { codeOf, creating, fileNameFor, ifThere, processTag, readIfThere, writeAtomically } from "../../services/fs.ts";

/** Seconds without a heartbeat after which a holder on another node is dead. `runtime.sh` agrees. */
const silenceLimit = 120;

export const lockPath = (state: string, name: string): string => `${state}/locks/${fileNameFor(name)}`;

/** The lock that is held while a plain target is made. */
export const claimOn = (label: string): string => `target-${label}`;

/** When a process started, which tells it from a later one with its id. Empty where the system does not say. */
function birthOf(pid: number): string {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8")
      .replace(/^.*\) /s, "")
      .split(" ");
    return fields[0] === "Z" ? "" : (fields[19] ?? "");
  } catch {
    return "";
  }
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/**
 * This process's side of the locks that detached work takes in `runtime.sh`. A lock is a symbolic link to its holder's
 * directory, which has the files `owner` and `beat`.
 */
export class Locks {
  /** This process's directory, which goes when it closes. It exists once a lock has been asked for. */
  readonly home: string;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(private readonly state: string) {
    this.home = `${state}/holders/${processTag}`;
  }

  #beat(): number {
    writeFileSync(`${this.home}/beat`, "\n");
    return statSync(`${this.home}/beat`).mtimeMs;
  }

  /** Who a holder is, or null if it is dead. */
  #living(holder: string): string | null {
    const [node, pid, birth, ...who] = readIfThere(`${holder}/owner`)?.trim().split(" ") ?? [];
    if (!node || existsSync(`${holder}/exit`)) return null;
    const description = `${who.join(" ")} (process ${pid} on ${node})`;
    if (node === hostname() && birth !== "-") return birthOf(Number(pid)) === birth ? description : null;
    if (node === hostname() && !exists(Number(pid))) return null;
    const beat = ifThere(() => statSync(`${holder}/beat`).mtimeMs) ?? 0;
    return this.#beat() - beat < silenceLimit * 1000 ? description : null;
  }

  #take(path: string): string | null {
    try {
      creating(path, () => symlinkSync(this.home, path));
      return null;
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
    const holder = ifThere(() => readlinkSync(path));
    if (holder === null) return this.#take(path);
    // Of several who find the holder dead, only the one who takes this second lock may replace it.
    const succession = `${path}~`;
    const rival = this.#living(holder) ?? this.#take(succession);
    if (rival !== null) return rival;
    if (ifThere(() => readlinkSync(path)) === holder && this.#living(holder) === null) {
      renameSync(succession, path);
      return null;
    }
    unlinkSync(succession);
    return this.#take(path);
  }

  /** Whether another process on this computer is making a target. It changes nothing. */
  isAtWork(label: string): boolean {
    return this.#isAnother(ifThere(() => readlinkSync(lockPath(this.state, claimOn(label)))));
  }

  #isAnother(holder: string | null): boolean {
    const [node, pid] = (holder && readIfThere(`${holder}/owner`))?.split(" ") ?? [];
    return holder !== this.home && node === hostname() && exists(Number(pid));
  }

  /** Whether any other command on this computer is at work here. */
  hasCompany(): boolean {
    const holders = (ifThere(() => readdirSync(`${this.state}/holders`)) ?? []).map(
      (name) => `${this.state}/holders/${name}`,
    );
    return holders.some((holder) => this.#isAnother(holder));
  }

  /** Takes all the locks and returns null, or takes none and returns who holds one. */
  tryTake(names: readonly string[]): string | null {
    if (!this.#heartbeat) {
      writeAtomically(
        `${this.home}/owner`,
        `${hostname()} ${process.pid} ${birthOf(process.pid) || "-"} another command\n`,
      );
      this.#beat();
      this.#heartbeat = setInterval(() => ifThere(() => this.#beat()), 5000).unref();
    }
    for (const [index, name] of names.entries()) {
      const holder = this.#take(lockPath(this.state, name));
      if (holder === null) continue;
      this.release(names.slice(0, index));
      return holder;
    }
    return null;
  }

  release(names: readonly string[]): void {
    for (const name of names) ifThere(() => unlinkSync(lockPath(this.state, name)));
  }

  close(): void {
    if (!this.#heartbeat) return;
    clearInterval(this.#heartbeat);
    rmSync(this.home, { recursive: true, force: true });
  }
}
