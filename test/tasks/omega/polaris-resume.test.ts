// Which of Polaris's completion markers survive the preparation for a resumed job.
import { execFileSync } from "node:child_process";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import script from "../../../tasks/omega/polaris/resume.sh";
import { scratch, writeFiles } from "../../support/command.ts";

const marker = "polaris_step_complete.log";

test("a marker stays only where its step agreed with the baseline, or only finished tasks use it", () => {
  const [dir, outside] = [join(scratch(), "it's a suite"), scratch()];
  const stays = ["done/forward", "cut/agreed", "shared/agreed"];
  const goes = ["cut/forward", "shared/mesh", "done/lent", "outer/init", "outer/inner/viz", "done-not/forward"];
  writeFiles(dir, {
    ...Object.fromEntries([...stays, ...goes].map((step) => [`${step}/${marker}`, ""])),
    "cut/agreed/baseline_passed.log": "",
    "shared/agreed/baseline_passed.log": "",
  });
  writeFiles(outside, { [marker]: "" });
  symlinkSync("../shared/mesh", join(dir, "done/mesh"));
  symlinkSync("../done/lent", join(dir, "cut/borrowed"));
  symlinkSync(outside, join(dir, "cut/database"));

  execFileSync("bash", ["-c", `finished=(done outer) unfinished=(cut outer/inner)\n${script}`], { cwd: dir });
  expect([...stays, ...goes].filter((step) => existsSync(join(dir, step, marker)))).toEqual(stays);
  expect(existsSync(join(outside, marker))).toBe(true);
});
