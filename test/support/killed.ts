import { join } from "node:path";
import { scratch } from "./command.ts";

/** Variables under which the command is killed once it has hashed so many bytes: midway, however fast it runs. */
export function killedAfter(bytes: number) {
  const dir = scratch({
    "kill.cjs": `const { prototype } = require("node:crypto").Hash;
const { update } = prototype;
let left = ${bytes};
prototype.update = function (data, encoding) {
  left -= data.length;
  if (left < 0) process.kill(process.pid, "SIGKILL");
  return update.call(this, data, encoding);
};`,
  });
  return { NODE_OPTIONS: `--require ${JSON.stringify(join(dir, "kill.cjs"))}` };
}
