// A project whose targets all run in one mode, and the built command run in it.
//
// Pipelines and tests spell paths in a way that holds in every mode: `@/mesh` is a file in the root, and `@model/out`
// is a file where the target `model` runs. Where the instance `model:a` runs is `@model-a/`.
import type { ChildProcess } from "node:child_process";
import * as fs from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { expect } from "vitest";
import { stringify } from "yaml";
import { type Made, made, scratch, start, until } from "../support/command.ts";
import { filesHolding } from "./disk.ts";
import { type Mode, on } from "./modes.ts";

export type Targets = Record<string, Record<string, any>>;

const place = /@([^/\s]*)\//g;

/** What the projects of one test share: a folder, a home, and the list of what ran. */
export class World {
  readonly top = scratch({ "home/.keep": "", "bin/.keep": "", hold: "", ran: "" });
  readonly commands: ChildProcess[] = [];

  /** Lets every held script go on, and ends the commands that are still running. */
  close() {
    fs.rmSync(join(this.top, "hold"), { force: true });
    for (const command of this.commands) command.kill("SIGKILL");
  }
}

export class Project {
  readonly folder: string;
  readonly root: string;
  /** A line of bash that waits for `release`. */
  readonly hold: string;
  /** Variables for every command. */
  env: Record<string, string> = {};

  constructor(
    readonly world: World,
    readonly mode: Mode,
    name = "ocean",
  ) {
    this.folder = join(world.top, name);
    this.root = resolve(this.folder, mode.root ?? ".");
    this.hold = `while [ -e ${world.top}/hold ]; do sleep 0.05; done`;
    for (const folder of [this.folder, this.root]) fs.mkdirSync(folder, { recursive: true });
  }

  /** Another folder, whose targets run under this project's root. */
  neighbour(name: string) {
    return new Project(this.world, { ...(this.mode.host ? this.mode : on), root: this.root }, name);
  }

  /** Another folder, with a root of its own. */
  colleague(name: string) {
    return new Project(this.world, { ...this.mode, root: this.mode.root && `${this.mode.root}-${name}` }, name);
  }

  movedTo(name: string) {
    fs.renameSync(this.folder, join(this.world.top, name));
    return new Project(this.world, this.mode, name);
  }

  copiedTo(name: string) {
    const options = { recursive: true, preserveTimestamps: true, verbatimSymlinks: true };
    fs.cpSync(this.folder, join(this.world.top, name), options);
    return new Project(this.world, this.mode, name);
  }

  /** Writes the pipeline. Every script first notes that it ran, as `model` or `model:a`. */
  define(targets: Targets, more: Record<string, unknown> = {}, file = "pipeline.yaml") {
    const { host, root, name } = this.mode;
    const hosts = host && { hpc: { ...host, root: name === "ssh" ? this.root : root } };
    const placed = Object.entries(targets).map(([name, target]) => [name, this.placed(name, target)]);
    const pipeline = { version: 1, hosts, ...more, targets: Object.fromEntries(placed) };
    fs.writeFileSync(join(this.folder, file), stringify(pipeline, { lineWidth: 0, aliasDuplicateObjects: false }));
  }

  private placed(name: string, target: Targets[string]) {
    if (!target.run) return target;
    const { mode } = this;
    const all = {
      ...(mode.host && { on: "hpc" }),
      ...(mode.name === "job" && { job: true }),
      ...(mode.name === "dir" && { dir: target.for ? `${name}-\${{ basename(id) }}.d` : `${name}.d` }),
      ...target,
      env: { ...target.env, SELF: target.for ? `${name}:\${{ basename(id) }}` : name },
      run: `echo "$SELF" >>${this.world.top}/ran\n${target.run}`,
    };
    const up = all.dir ? "../" : "";
    return JSON.parse(JSON.stringify(all).replace(place, (_, owner) => up + this.dirOf(owner)));
  }

  private dirOf(owner: string) {
    return owner && this.mode.name === "dir" ? `${owner}.d/` : "";
  }

  /** An absolute path. A relative one starts at the root. */
  path(path: string) {
    return resolve(
      this.root,
      path.replace(/^@([^/]*)\//, (_, owner) => this.dirOf(owner)),
    );
  }

  has(path: string) {
    return fs.lstatSync(this.path(path), { throwIfNoEntry: false }) !== undefined;
  }

  /** A file's text without its last newline, or undefined if it is missing. */
  read(path: string) {
    return fs.existsSync(this.path(path)) ? fs.readFileSync(this.path(path), "utf8").trimEnd() : undefined;
  }

  write(files: Record<string, string>, mode?: number) {
    for (const [path, text] of Object.entries(files)) {
      fs.mkdirSync(dirname(this.path(path)), { recursive: true });
      fs.writeFileSync(this.path(path), `${text}\n`, { mode });
    }
  }

  remove(path: string) {
    fs.rmSync(this.path(path), { recursive: true, force: true });
  }

  /** Puts a link in place of whatever is at the path. */
  link(path: string, text: string) {
    this.remove(path);
    fs.mkdirSync(dirname(this.path(path)), { recursive: true });
    fs.symlinkSync(text, this.path(path));
  }

  /** A folder of the user's, outside the project and the root. */
  outside(name: string, files: Record<string, string> = {}) {
    const folder = join(this.world.top, name);
    fs.mkdirSync(folder, { recursive: true });
    for (const [path, text] of Object.entries(files)) this.write({ [join(folder, path)]: text });
    return folder;
  }

  private get bin() {
    return this.mode.server?.().bin ?? join(this.world.top, "bin");
  }

  /** Installs a program that prints `version` on the PATH of the targets, and returns its name. */
  install(stem: string, version: string) {
    // Tests over ssh share one PATH.
    const name = `${stem}-${basename(this.world.top)}`;
    this.write({ [join(this.bin, name)]: `#!/bin/sh\necho ${version}` }, 0o755);
    return name;
  }

  start(...args: string[]) {
    const PATH = `${this.world.top}/bin:${this.mode.server?.().PATH ?? process.env.PATH}`;
    const HOME = join(this.world.top, "home");
    const env = { PATH, HOME, OMEGA_PIPELINE_POLL: "0.2", OMEGA_PIPELINE_GRACE: "3", ...this.env };
    const started = start(args, { cwd: this.folder, env });
    this.world.commands.push(started.child);
    return started;
  }

  run(...args: string[]) {
    return this.start(...args).ended;
  }

  startMake(...args: string[]) {
    return this.start("make", "--json", "--verbose", ...(this.mode.name === "job" ? ["--submit"] : []), ...args);
  }

  /** Runs `make`, however it ends. `ran` is what has run since the last `make`. */
  async tryMake(...args: string[]): Promise<Made & { ran: string[] }> {
    return { ...made(await this.startMake(...args).ended), ran: this.ran() };
  }

  /** Runs `make`, which must succeed. */
  async make(...args: string[]) {
    const ended = await this.tryMake(...args);
    expect(ended.status, `make ${args.join(" ")} said:\n${ended.stderr}`).toBe(0);
    return ended;
  }

  /** Runs `make`, which must succeed and run exactly these. */
  async expectRuns(expected: string[], ...args: string[]) {
    const ended = await this.make(...args);
    expect(ended.ran, `what ran, when make ${args.join(" ")} said:\n${ended.stderr}`).toEqual(expected.toSorted());
    return ended;
  }

  /** Starts `make`, and kills it once this target's script has begun, so that the script goes on unwatched. */
  async leaveRunning(target: string, ...args: string[]) {
    const { child, ended } = await this.startUntil(target, ...args);
    child.kill("SIGKILL");
    await ended;
  }

  /** Starts `make`, and returns once this target's script has begun. */
  async startUntil(target: string, ...args: string[]) {
    const making = this.startMake(...args);
    await until(() => this.noted().includes(target) || making.child.exitCode !== null);
    expect(this.ran(), making.seen.stderr).toContain(target);
    return making;
  }

  release() {
    this.remove(join(this.world.top, "hold"));
  }

  /** Deletes all that `clean` would ever delete unasked. */
  async clean(...args: string[]) {
    const ended = await this.run("clean", "--delete", "--keep-days", "0", ...args);
    expect(ended.status, `clean said:\n${ended.text}`).toBe(0);
    return ended;
  }

  /** The path under which `clean` lists this file: its own, or that of the nearest folder around it. */
  async listedAs(file: string) {
    const { hosts } = JSON.parse((await this.run("clean", "--json", "--keep-days", "0")).stdout);
    const paths: string[] = hosts.flatMap((host: any) => host.items.map((item: any) => item.path));
    return paths
      .filter((path) => `${file}/`.startsWith(`${path}/`))
      .sort()
      .at(-1);
  }

  noted() {
    return fs.readFileSync(join(this.world.top, "ran"), "utf8").split("\n").filter(Boolean);
  }

  /** What has run since the last call, sorted. */
  ran() {
    const lines = this.noted().sort();
    fs.truncateSync(join(this.world.top, "ran"));
    return lines;
  }

  /** Every file that holds this text, in any project, root or home of the test. */
  find(text: string) {
    return filesHolding(this.world.top, text);
  }

  expectKept(text: string) {
    expect(this.find(text), `the files that hold "${text}"`).not.toEqual([]);
  }

  /** The message must name the file that holds this text, or a folder around it that is at least two levels down. */
  expectToldWhere(message: string, text: string) {
    this.expectKept(text);
    const places = this.find(text).flatMap((file) => {
      const parts = relative(this.root, file).split("/");
      return parts.slice(1).map((_, index) => parts.slice(0, index + 2).join("/"));
    });
    expect(
      places.some((path) => message.includes(path)),
      `"${text}" is in ${this.find(text)}, and make said:\n${message}`,
    ).toBe(true);
  }
}
