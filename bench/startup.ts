// The commands that only answer a question, against a Node that does nothing.
import assert from "node:assert/strict";
import { command, scratch } from "../test/support/command.ts";
import { figure } from "./support/print.ts";
import { costOf } from "./support/process.ts";
import { pipelineOf, sourcesOf, tree } from "./support/tree.ts";

const questions = [
  { args: ["--help"], answer: /Usage/ },
  { args: ["list"], answer: /t20/ },
  { args: ["why", "t0"], answer: /t0/ },
  { args: ["graph"], answer: /t20/ },
];

for (const size of [21, 1000]) {
  const steps = tree(size, 4);
  const cwd = scratch({ ...sourcesOf(steps), "pipeline.yaml": pipelineOf(steps) });
  await costOf([process.execPath, command, "make"], cwd);
  const bare = await costOf([process.execPath, "-e", "0"], cwd, 5);
  figure("node -e 0", bare.seconds, { unit: "s" });
  for (const { args, answer } of questions) {
    const { seconds, stdout } = await costOf([process.execPath, command, ...args], cwd, 5);
    assert.match(stdout, answer);
    figure(`${size} targets: what ${args[0]} adds`, seconds - bare.seconds, { unit: "s", atMost: 0.2 });
  }
}
