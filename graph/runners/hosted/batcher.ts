// Gathers the instances of a target that are ready together, and submits them in batches.

import { randomBytes } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { awaitTurn, mayStart } from "../../build/command.ts";
import type { Stop } from "../../model/errors.ts";
import { canonical } from "../../model/json.ts";
import { memo } from "../../model/memo.ts";
import { firstError } from "../../model/script.ts";
import { commandLine, exportsOf, sh } from "../../model/shell.ts";
import { together } from "../../services/host.ts";
import { Signal } from "../../services/signal.ts";
import { type JobOptions, passedOf } from "../../services/target.ts";
import { submitLimit, tokenOf } from "./attempt.ts";
import { batchDir, batchOwner, claiming, type StoredBatch } from "./batch.ts";
import { selfWarning } from "./resume.ts";
import type { HostedRoot } from "./root.ts";
import { call, probe, runtime, stepProgram } from "./runtime.ts";
import type { HostedTarget, OpenAttempt } from "./target.ts";

/** A batch that names it has been tried; it is to go in by itself; or the scheduler has put off those ahead of it. */
export type Answer = "tried" | "alone" | { readonly later: string };

interface Member {
  readonly open: OpenAttempt;
  /** The number of the submission that it asks for. */
  readonly number: number;
  /** Bash that runs its script, given the functions of `runtime.sh`. */
  body(): string;
  /** Text says why there is no room in the queue yet. */
  readonly state: Signal<undefined | string | Exit.Exit<Answer, Stop>>;
}

/** The instances of one target that have equal job options. */
interface Group {
  readonly members: Set<Member>;
  lastJoined: number;
  isAtWork: boolean;
  /** Why there is no room in the queue, while that lasts. */
  noRoom?: string | undefined;
  /** The most elements that the site has not refused, and the number to try next while it limits our jobs. */
  largest: number;
  size: number;
}

/** A batch of unpacked attempts holds at most this many, which bounds the time that it takes to claim them. */
const mostMembers = 1000;

/** Milliseconds that a batch waits for another instance to become ready, and for one that is being set up. */
const [linger, patience] = [100, 10_000];

const batchers = new WeakMap<HostedRoot, Batcher>();

export function batcherOn(root: HostedRoot): Batcher {
  const batcher = batchers.get(root) ?? new Batcher();
  batchers.set(root, batcher);
  return batcher;
}

export class Batcher {
  /** By target and label, the instances that may be about to join. */
  readonly #expected = new Map<string, Map<string, HostedTarget>>();
  readonly #groups = new Map<string, Group>();

  expect(hosted: HostedTarget): void {
    if (hosted.isBatched) memo(this.#expected, hosted.target.name, () => new Map()).set(hosted.target.label, hosted);
  }

  forget({ target }: HostedTarget): void {
    this.#expected.get(target.name)?.delete(target.label);
  }

  #isExpecting(name: string): boolean {
    for (const hosted of this.#expected.get(name)?.values() ?? []) {
      if (!hosted.standing.value.outcome) return true;
      this.forget(hosted);
    }
    return false;
  }

  join(open: OpenAttempt, number: number, body: () => string): Effect.Effect<Answer, Stop> {
    const { hosted } = open;
    const member: Member = { open, number, body, state: new Signal<Member["state"]["value"]>(undefined) };
    const group = memo(this.#groups, canonical([hosted.target.name, open.job]), (): Group => {
      return { members: new Set(), lastJoined: 0, isAtWork: false, largest: mostMembers, size: mostMembers };
    });
    const waiting = Effect.gen(this, function* () {
      this.forget(hosted);
      hosted.endTurn();
      group.lastJoined = yield* Clock.currentTimeMillis;
      group.members.add(member);
      member.state.set(group.noRoom);
      if (!group.isAtWork) {
        group.isAtWork = true;
        yield* Effect.forkIn(this.#work(group, hosted), hosted.commandScope);
      }
      for (let state = member.state.value; ; state = member.state.value) {
        if (typeof state === "object") return yield* state;
        const changed = member.state.until((now) => now !== state || undefined);
        yield* state ? hosted.wait("turn", state, changed) : hosted.wait("moment", "submitting", changed, {});
      }
    });
    return Effect.ensuring(
      waiting,
      Effect.sync(() => group.members.delete(member)),
    );
  }

  /** Submits batches until the group is empty. `first` stands for all of its instances. */
  #work(group: Group, first: HostedTarget): Effect.Effect<void> {
    const { root, host, target } = first;
    const { members } = group;
    const pack = target.job?.pack ?? 1;
    const take = (count: number) => {
      const taken: Member[] = [];
      for (const member of members) {
        if (taken.length === count) break;
        taken.push(member);
      }
      for (const member of taken) members.delete(member);
      return taken;
    };
    const tell = (whom: Iterable<Member>, state: Member["state"]["value"]) => {
      for (const member of whom) if (member.state.value !== state) member.state.set(state);
    };
    const waitForRoom = (reason: string, until: Effect.Effect<void>) =>
      Effect.suspend(() => {
        group.noRoom = reason;
        tell(members, reason);
        return awaitTurn(first.command, until);
      });
    let taken: Member[] = [];
    const submitNext = Effect.gen(this, function* () {
      const size = Math.min(
        group.size,
        group.largest,
        yield* host.scheduler.arrays?.largest ?? Effect.succeed(1),
        Math.ceil(mostMembers / pack),
      );
      while (members.size < size * pack) {
        const quiet = (yield* Clock.currentTimeMillis) - group.lastJoined;
        if (quiet >= (this.#isExpecting(target.name) ? patience : linger)) break;
        yield* Effect.sleep(20);
      }
      if (members.size === 1) return tell(take(1), Exit.succeed("alone"));
      const wanted = Math.min(size, Math.ceil(members.size / pack));
      yield* root.jobLimit.withRoom(first.mostJobs, wanted, waitForRoom, (room) =>
        Effect.gen(function* () {
          group.noRoom = undefined;
          taken = take(Math.min(room, size) * pack);
          if (taken.length === 0) return;
          const count = Math.ceil(taken.length / pack);
          const elements = Array.from({ length: count }, (_, index) => taken.slice(index * pack, (index + 1) * pack));
          const reply = yield* submitBatch(first, elements);
          const refusal = host.scheduler.idIn(reply) ? undefined : host.scheduler.refusal(reply);
          // A site's limit on queued jobs is found by halving, since a larger array would never be taken.
          if (refusal === "smaller") group.largest = Math.ceil(count / 2);
          group.size = refusal === "later" ? Math.ceil(count / 2) : Math.min(mostMembers, 2 * group.size);
          if (refusal === "later" && count === 1)
            tell(take(members.size), Exit.succeed({ later: firstError(reply) ?? "" }));
          tell(taken.splice(0), Exit.succeed("tried"));
        }),
      );
    });
    const failAll = Effect.catchAllCause(submitNext, (cause) =>
      Effect.sync(() => tell([...taken.splice(0), ...take(members.size)], Exit.failCause(cause))),
    );
    const loop: Effect.Effect<void> = Effect.suspend(() => {
      group.isAtWork = members.size > 0;
      return group.isAtWork ? Effect.zipRight(failAll, loop) : Effect.void;
    });
    return Effect.interruptible(loop);
  }
}

const nameOf = ({ open: { attempt } }: Member): string => `${attempt.key}/${attempt.number}`;

/** Bash for one element. An attempt that has ended, or has gone in with another submission, is passed over. */
function elementScript(dir: string, members: readonly Member[]): string {
  const functions = members.map(({ open: { hosted, attempt }, number, body }, index) => {
    const stem = hosted.store.stemOf(attempt);
    const { submitDirVariables } = hosted.command.hosts.batchSystems;
    return `member_${index}() {
${sh`[ ${stem}/submit.${String(number)}/owner -ef ${dir}/owner ] && [ ! -e ${stem}.end ] || return 0`}
${sh`for name in ${submitDirVariables}; do [ -z "\${!name-}" ] || export "$name"=${hosted.cwd}; done`}
${body()}
}`;
  });
  if (members.length === 1) return `${functions[0]}\nmember_0\n`;
  const { command, target } = (members[0] as Member).open.hosted;
  const { cpus, shapingOptions } = command.hosts.batchSystems;
  const { nodes, tasks = 1, threads = 1, gpus, memory, options = [] } = target.job as JobOptions;
  // Only processors are known to be spare in an allocation, so an instance that asks for anything else runs alone.
  const lanes =
    nodes || gpus || memory || shapingOptions(options).length > 0 ? "1" : `${cpus} / ${tasks * threads || 1}`;
  return `${functions.join("\n")}\nrun_pack ${members.length} $((${lanes}))\n`;
}

/** Writes a batch's files, runs its step, and gives what the submit command printed. */
const submitBatch = (
  { command, target, store, root, host }: HostedTarget,
  elements: readonly (readonly Member[])[],
): Effect.Effect<string, Stop> =>
  Effect.gen(function* () {
    const { jobPrelude, submitVariables } = command.hosts.batchSystems;
    const id = randomBytes(8).toString("hex");
    const dir = batchDir(store.state, id);
    const isArray = elements.length > 1;
    const { open } = elements.flat()[0] as Member;
    // A scheduler names the job after this file.
    const script = `${dir}/${target.name}.${store.names[0]}.sh`;
    const index = isArray ? `$${host.scheduler.arrays?.indexVariable}` : "0";
    const stored: StoredBatch = { format: 1, elements: elements.map((members) => members.map(nameOf)) };
    yield* host.write(`${dir}/members`, JSON.stringify(stored));
    yield* host.write(
      script,
      `#!/bin/bash\n${runtime}\n${jobPrelude}\n${selfWarning(open)}${sh`source ${dir}/`}"${index}.sh"\n`,
    );
    yield* Effect.forEach(
      elements,
      (members, at) => host.write(`${dir}/${at}.sh`, elementScript(dir, members)),
      together,
    );

    const passed = passedOf(target);
    const line = host.scheduler.submitCommand({
      ...(open.job as JobOptions),
      ...{ script, token: tokenOf({ id }, 1), behind: [], log: `${dir}/job.log`, variables: Object.keys(passed) },
      elements: isArray ? elements.length : undefined,
    });
    const claims = elements.flat().map((member) => `${nameOf(member)}/submit.${member.number}`);
    const program = stepProgram({
      ...{ step: dir, who: batchOwner(id), cwd: host.root },
      script: `${claiming(store.state, dir, claims)}\n${commandLine(line)}`,
      limit: { ...submitLimit, seconds: submitLimit.seconds + claims.length / 20 },
    });
    yield* Effect.zipRight(host.scheduler.prepare, mayStart(command));
    yield* call(
      host,
      `${exportsOf(passed)}${sh`start ${dir} ${program} `}${submitVariables} ${Object.keys(passed).join(" ")}`,
    );
    root.stepTicks.hurry();
    do yield* root.stepTicks.next;
    while ((yield* probe(host, dir)).is === "running");
    root.jobTicks.hurry();
    return (yield* host.read(`${dir}/log`)) ?? "";
  });
