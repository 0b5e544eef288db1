import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runProgram } from "../../resources/platform.ts";
import { scratch, until } from "../support/command.ts";

const sh = (script: string, options = {}) =>
  runProgram("sh", ["-c", script], {
    env: { PATH: process.env.PATH },
    signal: new AbortController().signal,
    ...options,
  });

test("a program gets its input and only the environment given, and all of its output comes back", async () => {
  const input = "é".repeat(500_000);
  expect(await sh('cat; echo "$HOME." >&2; exit 3', { input })).toEqual({ status: 3, stdout: input, stderr: ".\n" });
});

test("many short programs lose no output, although they leave their input unread", async () => {
  const numbers = Array.from({ length: 60 }, (_, n) => `${n}`);
  const outputs = await Promise.all(numbers.map((n) => sh(`printf ${n}`, { input: "x".repeat(+n % 3 ? +n : 1e6) })));
  expect(outputs.map(({ stdout }) => stdout)).toEqual(numbers);
});

test("an abort ends the program's children too", async () => {
  const [cwd, controller] = [scratch(), new AbortController()];
  const child = 'trap "echo yes >ended; exit" TERM; : >begun; while :; do sleep 0.1; done';
  const running = sh(`(${child}) 2>/dev/null & wait`, { cwd, signal: controller.signal });
  await until(() => existsSync(join(cwd, "begun")));
  controller.abort();
  await expect(running).rejects.toThrow();
  await until(() => existsSync(join(cwd, "ended")) && readFileSync(join(cwd, "ended"), "utf8") === "yes\n");
});
