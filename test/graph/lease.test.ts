// The lease with which commands take turns to submit. Each case has a rival act in the midst of one command's try.
import { spawnSync } from "node:child_process";
import { utimesSync } from "node:fs";
import { expect, test } from "vitest";
import { runtime } from "../../graph/index.ts";
import { scratch } from "../support/command.ts";

function holders(script: string, hasLapsed: boolean) {
  const cwd = scratch({ "turn/x.lease": "" });
  if (hasLapsed) utimesSync(`${cwd}/turn/x.lease`, 1, 1);
  const taking = 'exec 3>&1; take() { [ -z "$(take_lease turn/$1.lease 3600)" ] || echo $1 >&3; }';
  return spawnSync("bash", ["-c", `${runtime}\n${taking}\n${script}`], { cwd, encoding: "utf8" }).stdout;
}

test("a lease is taken only once it has lapsed, and then by one", () => {
  expect([holders("take a", false), holders("take a; take b", true)]).toEqual(["", "a\n"]);
});

test("of two who find a lease lapsed, the slower leaves the quicker's alone", () => {
  expect(holders('rm() { unset -f rm; take b; rm "$@"; }; take a', true)).toBe("b\n");
});

test("a lease that changes hands while its age is read has not lapsed", () => {
  const handOver = 'date() { [ $2 = turn/x.lease ] || { command date "$@"; return; }; unset -f date; rm $2; take b; }';
  expect(holders(`${handOver}; take a`, false)).toBe("b\n");
});
