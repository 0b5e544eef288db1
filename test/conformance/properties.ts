// Two properties, over random graphs and random histories: an incremental build equals a clean one and does no needless
// work, and nothing is lost that cannot be made again or that is another pipeline's.
//
// TEST_SEEDS=50 runs the seeds 1 to 50, and TEST_SEEDS=17-17 only the seed 17.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { until } from "../support/command.ts";
import { seeded } from "../support/random.ts";
import { contentsOf } from "./disk.ts";
import { cleanBuild, type Instance, type Node, type Random, randomGraph, targetsOf, writersBehind } from "./graph.ts";
import type { Project } from "./project.ts";
import { type Scenario, withV } from "./scenario.ts";

const ROUNDS = 7;
const NODES = 6;

/** One user's history with one graph, and what the product can be expected to remember of it. */
class History {
  /** What the user did, for a failure's message. */
  readonly steps: string[] = [];
  private readonly nodes: Node[];
  private readonly archive: string;
  private v = "a";
  /** How to take back each edit so far. */
  private readonly undo: (() => void)[] = [];
  /** The key whose result each instance has in place. */
  private readonly inPlace = new Map<string, string>();
  /** The keys whose results must come back without a run. */
  private readonly kept = new Set<string>();
  /** The keys that have ever been built. Any other must run. */
  private readonly everBuilt = new Set<string>();
  /** The instances whose outputs the user has changed since they were last built. */
  private readonly damaged = new Set<string>();
  private readonly usersTexts: string[] = [];

  constructor(
    private readonly p: Project,
    private readonly random: Random,
  ) {
    this.nodes = randomGraph(random, NODES);
    this.archive = p.outside("archive", { text: "the user's archive" });
    this.save(p);
  }

  private save(p: Project) {
    p.define(targetsOf(this.nodes, this.archive, p.mode.name === "dir"), withV);
    for (const { name, source, link, members } of this.nodes) {
      const files = { [`src/${name}/text`]: source, [`${name}.json`]: JSON.stringify(members) };
      // Most files keep their times, so that the product's memory of them is put to use.
      for (const [path, text] of Object.entries(files)) if (p.read(path) !== text) p.write({ [path]: text });
      for (const path of ["p", "q"]) if (!p.has(`src/${name}/${path}`)) p.write({ [`src/${name}/${path}`]: "" });
      if (contentsOf(p.path(`src/${name}/link`))[""] !== `link: ${link}`) p.link(`src/${name}/link`, link);
    }
  }

  private instances(nodes = this.nodes, v = this.v) {
    return cleanBuild(nodes, v, this.archive);
  }

  private set<K extends keyof Node>(node: Node, field: K, value: Node[K]) {
    const before = node[field];
    const assign = (value: Node[K]) => {
      // Nothing says whether a user's file is moved from the output of an instance that is gone.
      if (field === "members" && node.members.some((item) => this.damaged.has(`${node.name}:${item}`))) return;
      this.steps.push(`set the ${field} of ${node.name} to ${value}`);
      node[field] = value;
    };
    assign(value);
    this.undo.push(() => assign(before));
  }

  /** Changes the sources, the pipeline or the parameter, or takes a change back. */
  edit() {
    const { pick, below } = this.random;
    for (const node of this.nodes) if (node.source === "xx" && below(3)) this.set(node, "source", "aa");
    for (let left = below(3); left >= 0; left--) {
      const node = pick(this.nodes);
      const withMembers = pick(this.nodes.filter(({ shape }) => shape === "members")) ?? node;
      const other = (sources: string[]) => pick(sources.filter((source) => source !== node.source));
      const revert = () => this.undo.pop()?.();
      pick([
        () => this.set(node, "source", other(["aa", "ab", "ba"])),
        () => this.set(node, "source", other(["ab", "ba", "xx"])),
        () => this.set(node, "comment", 1 - node.comment),
        () => this.set(node, "link", node.link === "p" ? "q" : "p"),
        () => this.set(withMembers, "members", pick([["m"], ["n"], ["m", "n"], ["m", "n", "o"]])),
        () => {
          this.v = this.v === "a" ? "b" : "a";
          this.steps.push(`set --v to ${this.v}`);
        },
        revert,
        revert,
      ])();
    }
    this.save(this.p);
  }

  /** Deletes an output, or puts a file or a link of the user's at it, or a file beside it. */
  meddle() {
    const { p, random } = this;
    const instance = random.pick(this.instances().filter(({ file, place }) => file && p.has(place + file)));
    if (!instance || this.damaged.has(instance.name)) return;
    const { name, place, file, node } = instance;
    const write = (path: string) => {
      this.usersTexts.push(`the user's text ${this.usersTexts.length}.`);
      p.write({ [path]: this.usersTexts.at(-1)! });
    };
    const act = random.pick(["delete", "overwrite", "link", "write beside"]);
    this.steps.push(`${act} ${act === "write beside" ? `the outputs of ${name}` : place + file}`);
    // Only a plain target's outputs have a second copy.
    if (p.mode.name !== "plain") this.kept.delete(this.inPlace.get(name)!);
    if (act === "write beside") return write(`${place}notes-${this.usersTexts.length}`);
    if (act === "delete") p.remove(place + file);
    else if (act === "overwrite") write(place + file);
    else if (node.shape === "folder") p.link(`${place}${node.name}/part`, this.archive);
    else p.link(place + file, `${this.archive}/text`);
    this.inPlace.delete(name);
    this.damaged.add(name);
  }

  /** Makes some or all of the targets, perhaps after a killed command or beside another, and checks what ran. */
  async make(isLast = false) {
    const { p, random } = this;
    // A node needs only earlier ones, so any beginning of the list stands alone.
    const goals = this.nodes.slice(0, isLast || random.below(4) ? undefined : 1 + random.below(NODES));
    const args = (v: string) => [...goals.map(({ name }) => name), "--v", v];
    const instances = this.instances(goals);
    const status = instances.every(({ outputs }) => outputs) ? 0 : 1;
    const how = random.pick(["alone", "alone", "after -n", "after a kill", "twice at once", "after a race"]);
    this.steps.push(`make ${args(this.v).join(" ")}, ${how}`);
    const isDone = ({ name, key }: Instance) => this.inPlace.get(name) === key || this.kept.has(key);
    const mustRun = instances.filter(({ key }) => !this.everBuilt.has(key)).map(({ name }) => name);
    /** How often each instance may run. */
    const limits = new Map(instances.map((each) => [each.name, isDone(each) ? 0 : 1]));
    const allowMore = ({ name }: Instance) => limits.set(name, Number.POSITIVE_INFINITY);

    if (how === "after -n") {
      const { states, ran } = await p.tryMake("-n", ...args(this.v));
      expect(ran).toEqual([]);
      // The instances of a `for` that is yet to be read have no names.
      for (const name of mustRun) expect(states[name] ?? "pending", `${name} under -n`).toBe("pending");
    } else if (how === "after a kill") {
      const { child, ended } = p.startMake(...args(this.v));
      const [scripts, delay] = [random.below(mustRun.length + 1), random.below(200)];
      await until(() => p.noted().length >= scripts || child.exitCode !== null);
      await sleep(delay);
      child.kill("SIGKILL");
      await ended;
      for (const [name, limit] of limits) limits.set(name, 2 * limit);
    } else if (how === "after a race") {
      // Two commands with different parameters may fail each other, but must leave nothing false behind.
      await Promise.all(["a", "b"].map((v) => p.startMake(...args(v)).ended));
      const others = this.instances(goals, this.v === "a" ? "b" : "a");
      const contested = new Set<Node>();
      for (const node of goals)
        if (node.readsParameter || node.needs.some((need) => contested.has(need))) contested.add(node);
      for (const each of [...instances, ...others].filter(({ node, file }) => file && contested.has(node))) {
        allowMore(each);
        this.kept.delete(each.key);
        if (each.outputs) this.everBuilt.add(each.key);
      }
    }
    // Each command tries a failing script for itself.
    if (how !== "alone") instances.filter(({ outputs }) => !outputs).forEach(allowMore);
    const commands = Array.from({ length: how === "twice at once" ? 2 : 1 }, () => p.startMake(...args(this.v)).ended);
    const ends = await Promise.all(commands);
    const ran = p.ran();
    this.steps.push(`  ran ${ran.join(" ") || "nothing"}`);
    const said = ends.map(({ stderr }) => stderr).join("\n");
    for (const end of ends) expect(end.status, said).toBe(status);
    this.expectOutputs(p, instances);
    const needless = ran.filter((name) => ran.filter((each) => each === name).length > (limits.get(name) ?? 0));
    expect(needless, `what ran needlessly, when make said:\n${said}`).toEqual([]);
    expect(ran, `what ran, when make said:\n${said}`).toEqual(expect.arrayContaining(mustRun));
    instances.forEach((each) => void this.remember(each));
  }

  private remember({ name, key, outputs }: Instance) {
    this.damaged.delete(name);
    if (!outputs) return void this.inPlace.delete(name);
    this.inPlace.set(name, key);
    this.everBuilt.add(key);
    // On a host, only a dir is promised to come back.
    if (!this.p.mode.host) this.kept.add(key);
  }

  async clean() {
    this.steps.push("clean --delete --keep-days 0");
    await this.p.clean("--v", this.v);
    const present = this.instances().filter(({ name, key }) => this.inPlace.get(name) === key);
    this.kept.clear();
    this.inPlace.clear();
    for (const { name, key } of present) this.inPlace.set(name, key);
    this.expectOutputs(this.p, present);
  }

  private expectOutputs(p: Project, instances: Instance[]) {
    for (const { place, outputs = {} } of instances)
      for (const [path, contents] of Object.entries(outputs))
        expect(contentsOf(p.path(place + path)), `the output ${place}${path}`).toEqual(contents);
  }

  expectNothingLost() {
    for (const text of this.usersTexts) this.p.expectKept(text);
    expect(contentsOf(this.archive)).toEqual({ "": "folder", "/text": "file: the user's archive\n" });
  }

  /** Builds the present sources in a new project, which shows that `cleanBuild` foretells a real one. */
  async expectCleanBuildAgrees() {
    const fresh = this.p.colleague("fresh");
    this.save(fresh);
    const { ran } = await fresh.tryMake(...this.nodes.map(({ name }) => name), "--v", this.v);
    expect(ran).toEqual(
      this.instances()
        .map(({ name }) => name)
        .sort(),
    );
    for (const each of [fresh, this.p]) this.expectOutputs(each, this.instances());
  }
}

/** Builds a second pipeline with the same targets' names on the same root. Returns a check that it is untouched. */
async function startNeighbour(p: Project) {
  const ice = p.neighbour("ice");
  ice.define({
    t0: { needs: ["t1"], dir: "ice-run", outputs: ["out"], run: "echo ice >out" },
    t1: { for: ["m", "n"], outputs: ["ice/${{ item }}"], run: "echo ice >ice/$item" },
  });
  await ice.make();
  const look = () => ["ice-run", "ice"].map((path) => contentsOf(ice.path(path)));
  const before = look();
  return async () => {
    expect(look(), "the other pipeline's files").toEqual(before);
    await ice.expectRuns([]);
  };
}

async function play(p: Project, seed: number) {
  const random = seeded(seed);
  const history = new History(p, random);
  try {
    const expectNeighbourUntouched = await startNeighbour(p);
    for (let round = 1; round <= ROUNDS; round++) {
      if (round > 1) history.edit();
      for (let left = random.below(3); left > 0; left--) history.meddle();
      await history.make(round === ROUNDS);
      if (round === ROUNDS || random.below(4) === 0) await history.clean();
      history.expectNothingLost();
    }
    await history.expectCleanBuildAgrees();
    await expectNeighbourUntouched();
  } catch (error: any) {
    error.message += `\n\nTo repeat: TEST_SEEDS=${seed}-${seed}, in the mode ${p.mode.name}.\n${history.steps.join("\n")}`;
    throw error;
  }
}

/** The first property where files come and go: some targets are temporary, some are fetched, and the root gets purged. */
async function playWithAbsences(p: Project, seed: number) {
  const random = seeded(seed);
  const nodes = randomGraph(random, NODES);
  const archive = p.outside("archive", { text: "the user's archive" });
  const writers = nodes.filter(({ shape }) => shape !== "gatherer");
  const readersOf = (node: Node) => writers.filter((other) => writersBehind(other).includes(node));
  const fetched = new Set(writers.filter((node) => p.mode.root && (readersOf(node).length === 0 || !random.below(3))));
  const temporary = new Set(writers.filter((node) => readersOf(node).length > 0 && random.below(3) > 0));
  const lastKeys = new Map<string, string>();
  const steps: string[] = [];
  for (let round = 1; round <= 5; round++) {
    const edited = random.pick(writers);
    if (random.below(2)) edited.comment++;
    else edited.source = random.pick(["aa", "ab", "ba"]);
    const targets = targetsOf(nodes, archive, p.mode.name === "dir");
    for (const node of writers)
      Object.assign(targets[node.name]!, { temporary: temporary.has(node), fetch: fetched.has(node) });
    p.define({ all: { needs: nodes.map(({ name }) => name) }, ...targets }, withV);
    const isPurged = fetched.size > 0 && round > 1 && random.below(2) === 0;
    if (isPurged) p.remove(".");
    for (const { name, source, link, members } of nodes) {
      p.write({ [`src/${name}/text`]: source, [`src/${name}/p`]: "", [`${name}.json`]: JSON.stringify(members) });
      p.link(`src/${name}/link`, link);
    }
    const { ran, stderr } = await p.make();
    steps.push(`edit ${edited.name}${isPurged ? ", purge" : ""}: ran ${ran.join(" ")}`);
    const story = `TEST_SEEDS=${seed}-${seed}\n${steps.join("\n")}\n${stderr}`;
    const instances = cleanBuild(nodes, "a", archive);
    const isNeeded = (node: Node) =>
      instances.some((each) => each.file && readersOf(node).includes(each.node) && ran.includes(each.name));
    const mayLack = (node: Node) => temporary.has(node) || steps.some((step) => step.includes("purge"));
    const mayRun = instances.filter(
      ({ name, key, node, file }) => lastKeys.get(name) !== key || (mayLack(node) && (!file || isNeeded(node))),
    );
    expect(
      mayRun.map(({ name }) => name),
      story,
    ).toEqual(expect.arrayContaining(ran));
    expect(ran, story).toEqual([...new Set(ran)]);
    for (const { name, key, node, place, file, text } of instances) {
      lastKeys.set(name, key);
      if (!file) continue;
      if (fetched.has(node)) expect(p.read(`${p.folder}/${file}`), story).toBe(text);
      const allowed = temporary.has(node) ? [undefined] : mayLack(node) ? [text, undefined] : [text];
      expect(allowed, `${name}\n${story}`).toContain(p.read(place + file));
    }
  }
}

function seeds(range = process.env.TEST_SEEDS ?? "3") {
  const [, first = "1", last] = /^(?:(\d+)-)?(\d+)$/.exec(range) ?? [];
  if (!last) throw new Error(`TEST_SEEDS cannot be "${range}". Give a count or a range, as in 50 or 17-20.`);
  return Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index);
}

export const properties: Scenario[] = seeds().flatMap((seed) => [
  {
    title: `builds equal clean ones, nothing runs needlessly, and nothing is lost (seed ${seed})`,
    quick: seed === 1,
    play: (p) => play(p, seed),
  },
  {
    title: `builds equal clean ones and nothing runs needlessly where results are absent (seed ${seed})`,
    play: (p) => playWithAbsences(p, seed),
  },
]);
