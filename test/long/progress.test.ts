import { rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { sandbox } from "../support/sandbox.ts";
import { hasTerminal, onTerminal } from "../support/terminal.ts";

const patience = 240;

test.runIf(hasTerminal)("the live view tells how far a pull request's row has come", { timeout: 900_000 }, async () => {
  const world = await sandbox();
  const args = (pr: string) => [
    "report:aurora",
    "--pr",
    pr,
    "--rows",
    "aurora/intel",
    "--coupled",
    "none",
    "--push",
    "--submit",
  ];
  // An estimate is shown from one second up.
  world.hook("aurora", 'if [ "$1" = build ]; then sleep 1; fi');
  expect((await world.make(args("1"))).status).toBe(0);

  const holds = { build: world.path("hold-build"), task: world.path("hold-task"), ctest: world.path("hold-ctest") };
  for (const file of Object.values(holds)) writeFileSync(file, "");
  world.hook(
    "aurora",
    `case "$1 $2" in
      build*) echo '[ 45%] Building CXX object Driver.o' ;;
      task*/cosine_bell | ctest\\ *) ;;
      *) exit 0 ;;
    esac
    while [ -e "${world.path("hold-")}$1" ]; do sleep 0.1; done`,
  );
  const terminal = onTerminal(["sandbox", world.dir, "--", "make", ...args("2")], world.path(".."));
  try {
    await terminal.shows(/aurora\/intel +✓{3,}▸···/, patience);
    await terminal.shows(/build +\w+ of ~\w+ +45% {2}running on aurora/, patience);
    rmSync(holds.build);
    await terminal.shows(/job \d+ is queued \(behind job \d+\)/, patience);
    rmSync(holds.ctest);
    await terminal.shows(/suite .* [1-3] of 4 tasks {2}job \d+ is running/, patience);
  } finally {
    for (const file of Object.values(holds)) rmSync(file, { force: true });
    await terminal.ended;
  }
  expect((await terminal.ended).status).toBe(0);
});
