import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { type JobState, type Submission, sh } from "../../../graph/index.ts";
import { localTransport } from "../../../resources/hosts/local.ts";
import { schedulerOn } from "../../../resources/schedulers/choose.ts";
import { scratch, until } from "../../support/command.ts";
import type { Clients } from "./clients.ts";

/** A scheduler as the engine sees it, with promises, and a directory in which its jobs run. */
export function queueOn(name: "local" | "slurm" | "pbs", clients?: Clients, more: Record<string, string> = {}) {
  const dir = join(scratch(), "a b");
  mkdirSync(dir);
  const env = { PATH: process.env.PATH, HOME: dir, WORD: 'a "b" \\c', ...clients?.env, ...more };
  const host = localTransport("hpc", env);
  const scheduler = schedulerOn(host, dir, name, env);
  const self = {
    dir,
    scheduler,
    state: (id: string) => Effect.runPromise(scheduler.state(id)),
    stateBy: (id: string, token: string) => Effect.runPromise(scheduler.state(id, token)),
    find: (token: string) => Effect.runPromise(scheduler.find(token)),
    cancel: (id: string) => Effect.runPromise(scheduler.cancel(id)),
    /** Creates the file `go`, for jobs that wait for it. */
    release: () => writeFileSync(join(dir, "go"), ""),
    script(body: string, header: string[] = []) {
      const file = `${randomUUID()}.sh`;
      writeFileSync(join(dir, file), ["#!/bin/bash", ...header, sh`cd ${dir}`, body, ""].join("\n"));
      return file;
    },
    /** What the submit command prints. */
    async reply(job: Partial<Submission> & { script: string }) {
      const words = scheduler.submitCommand({ token: randomUUID(), behind: [], variables: [], ...job });
      const submitting = Effect.zipRight(scheduler.prepare, host.exec(sh`cd ${dir} && ${words} 2>&1`));
      return (await Effect.runPromise(submitting)).stdout;
    },
    async submit(body: string, job: Partial<Submission> = {}, header: string[] = []) {
      const reply = await self.reply({ script: self.script(body, header), ...job });
      const id = scheduler.idIn(reply);
      if (!id) throw new Error(`not submitted: ${reply}`);
      return id;
    },
    async end(id: string) {
      let state: JobState | undefined;
      await until(async () => {
        state = await self.state(id);
        return state.phase === "ended";
      });
      return state as JobState & { phase: "ended" };
    },
  };
  return self;
}
