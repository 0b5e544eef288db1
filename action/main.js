// The runner starts this in a bare copy of the repository, so it can import nothing but Node until the bundle is built.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

const bundle = new URL("../dist/action.js", import.meta.url);

function prepare(program, ...args) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.endsWith("_TOKEN")));
  if (spawnSync(program, args, { cwd: new URL("..", import.meta.url), env, stdio: "inherit" }).status === 0) return;
  console.log(
    `::error::Cannot build omega-pipeline: \`${args.join(" ")}\` failed. The runner needs npm and its registry.`,
  );
  process.exit(1);
}

if (!existsSync(bundle)) {
  console.log("::group::Build omega-pipeline");
  prepare("npm", "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund");
  prepare(process.execPath, "build.js");
  console.log("::endgroup::");
}
await import(bundle);
