// Runs the engine in this process, on the fake runner and a test clock. Only its journal and locks are real files.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as TestClock from "effect/TestClock";
import * as TestContext from "effect/TestContext";
import type { Request } from "../../graph/build/command.ts";
import { makeOn } from "../../graph/build/make.ts";
import { checkPipeline } from "../../graph/language/check.ts";
import type { Event, Outcome } from "../../graph/model/outcome.ts";
import type { Pipeline, TargetDefinition } from "../../graph/model/pipeline.ts";
import { Containers } from "../../graph/services/container.ts";
import { Hosts } from "../../graph/services/host.ts";
import type { TaskKinds } from "../../graph/services/task.ts";
import { fakeRunners, Place } from "./fake-runner.ts";

export type Targets = Record<string, TargetDefinition>;

const vocabulary = { flags: [], hosts: { transports: ["local"], schedulers: ["local"] } };
const hosts = {
  batchSystems: { commands: [], shapingOptions: () => [] },
  settled: (_: string, spec: unknown) => Effect.succeed(spec),
} as unknown as Hosts["Type"];

/** Moves the clock on whenever the engine has nothing else to do. */
const passTime = Effect.zipRight(
  Effect.repeatN(TestClock.adjust("1 second"), 120),
  Effect.die(new Error("The command had not ended after two minutes of the test clock")),
);

export class World extends Place {
  readonly dir = mkdtempSync(join(process.env.TEST_SCRATCH!, "engine-"));
  readonly state = join(this.dir, ".omega-pipeline");
  /** What happens just before a call on the runner, such as `claim a`, takes effect. `count` is 1 the first time. */
  hooks: Record<string, (count: number) => unknown> = {};
  kinds: TaskKinds = {};

  constructor(
    public targets: Targets,
    files: Record<string, string> = {},
  ) {
    super();
    for (const [path, text] of Object.entries(files)) this.write(path, text);
  }

  write(path: string, text: string) {
    this.disk.write(join(this.dir, path), text);
  }

  read(path: string) {
    return this.disk.read(join(this.dir, path));
  }

  remove(path: string) {
    this.disk.remove(join(this.dir, path));
  }

  async #pipeline(): Promise<Pipeline> {
    const text = JSON.stringify({ version: 1, hosts: { far: {} }, targets: this.targets });
    const source = { file: "pipeline.yaml", text };
    const identity = { name: "test", folder: "test", hadState: false };
    return {
      ...(await checkPipeline(source, { ...vocabulary, kinds: this.kinds })),
      ...source,
      dir: this.dir,
      state: this.state,
      identity,
    };
  }

  /** One command. Its clock starts at 0. */
  async make(goals: string, options: Partial<Request> = {}) {
    const events: Event[] = [];
    const calls: string[] = [];
    const seconds: number[] = [];
    const report = (call: string) =>
      Effect.map(Clock.currentTimeMillis, (now) => {
        calls.push(call);
        seconds.push(now / 1000);
        this.hooks[call]?.(calls.filter((each) => each === call).length);
      });
    const request: Request = {
      goals: goals.split(" "),
      subject: "",
      params: {},
      env: {},
      gates: new Set(),
      rerun: [],
      jobs: 8,
      stores: [],
      dryRun: false,
      globs: new Map(),
      emit: (event) => events.push(event),
      ...options,
    };
    const ended = await makeOn(fakeRunners(this, report), await this.#pipeline(), this.kinds, request).pipe(
      Effect.zipRight(Clock.currentTimeMillis),
      Effect.raceFirst(passTime),
      Effect.provideService(Hosts, hosts),
      Effect.provideService(Containers, { open: () => Effect.succeed(null) }),
      Effect.provide(TestContext.TestContext),
      Effect.runPromise,
    );
    const outcomes: Record<string, Outcome> = Object.fromEntries(
      events.flatMap((event) => (event.type === "ended" ? [[event.outcome.target, event.outcome]] : [])),
    );
    const defect = Object.values(outcomes).find((outcome) => outcome.defect);
    if (defect) throw new Error(defect.detail);
    return {
      events,
      calls,
      outcomes,
      states: Object.fromEntries(Object.values(outcomes).map(({ target, state }) => [target, state])),
      /** The targets whose scripts ran, once for each run, sorted. */
      ran: calls.flatMap((call) => /^run (.*)/.exec(call)?.[1] ?? []).sort(),
      /** The calls for one target, without its name. */
      stepsOf: (label: string) => calls.flatMap((call) => (call.endsWith(` ${label}`) ? call.split(" ")[0]! : [])),
      /** The seconds at which the calls that start with these words were made. */
      timesOf: (words: string) => seconds.filter((_, index) => `${calls[index]} `.startsWith(`${words} `)),
      seconds: ended / 1000,
    };
  }
}
