import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { writeLoadScript } from "../../fixtures/sandbox/polaris/load-script.ts";
import { blocksOf } from "./manual.ts";
import type { Sandbox } from "./sandbox.ts";

/** Turns a world's Chrysalis into Dane, which no code knows, and gives the flags that name the manual's pipeline for it. */
export function addDane(world: Sandbox): string[] {
  const config = readFileSync(world.on("chrysalis", "polaris/polaris/machines/chrysalis.cfg"), "utf8");
  world.commit("polaris", "refs/heads/main", { "polaris/machines/dane.cfg": config.replaceAll("openmpi", "mvapich2") });
  symlinkSync("chrysalis", world.on("dane"));
  const checkout = world.on("chrysalis", "polaris");
  world.git(checkout, "pull");
  writeLoadScript({ world: world.dir, checkout, machine: "dane", compiler: "intel" });
  for (const home of [world.path("home"), world.on("dane")]) {
    const settings = `${home}/.config/polaris_pr_test.cfg`;
    writeFileSync(settings, readFileSync(settings, "utf8").replace(/(?<!machines\/)chrysalis/g, "dane"));
  }
  const file = world.path("home/team.yaml");
  writeFileSync(file, blocksOf("docs/omega/machines.md", "yaml").find((block) => block.includes("dane"))!);
  return ["-f", file];
}
