// Secrets reach no log and no value file, however they are quoted.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { masking, removedValue, secretFinder } from "../../graph/index.ts";
import { scratch, until } from "../support/command.ts";
import { project } from "../support/project.ts";

const bash = (script: string, env: Record<string, string>) =>
  spawnSync("bash", ["-e", "-o", "pipefail", join(scratch({ script }), "script")], {
    env: { PATH: process.env.PATH, LANG: "C.UTF-8", ...env },
    encoding: "utf8",
  });
const masked = (script: string, secrets: Record<string, string>, env = {}) =>
  bash(masking(script, secrets), { ...secrets, ...env });

const json = (text: string) => JSON.stringify(text).slice(1, -1);
const hex = (code: number, width: number) => code.toString(16).padStart(width, "0");
const unicode = (text: string, which: RegExp) => text.replace(which, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`);

function spellingsOf(secret: string) {
  const byBash = `printf '%q\\n' "$S"; (LC_ALL=C; printf '%q\\n' "$S")`;
  const oneLine = secret.includes("\n") ? "" : `; declare -p S; (set -x; : "$S") 2>&1`;
  return [
    ...bash(byBash + oneLine, { S: secret })
      .stdout.trimEnd()
      .split("\n"),
    json(secret),
    json(json(json(secret))),
    json(secret).replaceAll("/", "\\/"),
    unicode(secret, /[^a-z0-9]/gi),
    json(unicode(secret, /[^a-z0-9]/gi)),
    [...Buffer.from(secret)]
      .map((byte) =>
        byte < 32 || byte > 126 ? `\\x${hex(byte, 2)}` : String.fromCharCode(byte).replace(/['\\]/, "\\$&"),
      )
      .join(""),
    encodeURIComponent(secret),
    encodeURIComponent(encodeURIComponent(secret)),
    new URLSearchParams({ q: secret }).toString(),
    ...(secret.includes("\n")
      ? []
      : [
          secret,
          secret.replaceAll('"', '""'),
          secret.replaceAll("'", "''"),
          secret.replaceAll("'", `'"'"'`),
          secret.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("'", "&#39;"),
        ]),
  ];
}

describe("spellings", () => {
  test.each([
    `Hx4'Hx5"Hx6`,
    "Hx4/Hx5+Hx6==",
    "\\Hx4\\nHx5\\\\%41Hx6\\",
    "$$Hx4 !#&()*,-.:;<>?@[]^_`{|}~ Hx5",
    "Hx4é€😀Hx5\tHx6\x1bHx7",
    "Hx4\nHx5\r\nHx6",
    `Hx4${"aB3/Hx5+".repeat(60)}Hx6`,
  ])("of %j are masked and found", (secret) => {
    const spellings = spellingsOf(secret);
    const { stdout, status } = masked('printf "%s\\n" "$TEXT"', { S: secret }, { TEXT: spellings.join("\n") });
    expect(status).toBe(0);
    expect(stdout).not.toContain("Hx");
    expect(
      stdout
        .trimEnd()
        .split("\n")
        .filter((line) => line.includes("***")),
    ).toHaveLength(spellings.length);
    const holds = secretFinder({ S: secret });
    expect(spellings.filter((text) => !holds(text))).toEqual([]);
    expect(holds(Buffer.from(secret).toString("latin1"))).toBe(true);
    const VALUE = join(scratch(), "value");
    masked('printf %s "$TEXT" >"$VALUE"', { S: secret }, { VALUE, TEXT: json(json(secret)) });
    expect(readFileSync(VALUE, "utf8").trim()).toBe(removedValue);
  });

  test.each(["Hx4/Hx5?>", "ghp_Hx4é€Hx5~~~Hx6", `Hx4${"aB3/Hx5+".repeat(60)}Hx6`])("in base64 count for %j", (S) => {
    const headers = ["", "a:", "me:", "you:"].flatMap((user) =>
      ["", "\n"].map((end) => `Basic ${Buffer.from(user + S + end).toString("base64")}`),
    );
    const lines = masked('printf "%s\\n" "$TEXT"', { S }, { TEXT: headers.join("\n") }).stdout.match(/.+/g);
    expect(lines).toEqual(headers.map(() => expect.stringMatching(/^Basic \S{0,6}\*\*\*\S{0,6}$/)));
    expect(headers.filter(secretFinder({ S }))).toEqual(headers);
  });

  test("other text is left alone", () => {
    const secrets = { A: "my-pass", B: "пароль", C: "1", D: "$$$$$$$$$$$$z" };
    const TEXT = `my_pass my pass my%20pass привет 1 ${"$".repeat(200)}\n\n  \\n end`;
    expect(masked('printf "%s\\n" "$TEXT"', secrets, { TEXT }).stdout).toBe(`${TEXT}\n`);
    expect(secretFinder(secrets)(TEXT)).toBe(false);
  });

  test("each line of a secret is masked, and so is a secret that begins with another", () => {
    const secrets = { short: "abcd", part: "abcd-and-more", KEY: "first line\r\n  second line\n" };
    expect(masked('echo "$part $short"; echo second line; printf "first line"', secrets).stdout).toBe(
      "*** ***\n***\n***\n",
    );
  });
});

describe("the wrapped script", () => {
  const secrets = { TOKEN: "tok/3n-value" };

  test.each([
    ["exit 7", 7, ""],
    ["false | true; echo on", 1, ""],
    ["kill $$; sleep 1; echo on", 143, ""],
    ["trap 'echo caught; exit 0' INT; kill -INT $$; exit 3", 0, "caught\n"],
    ["trap 'echo $TOKEN >&2' EXIT", 0, "***\n"],
    [`echo long # ${"x".repeat(200_000)}`, 0, "long\n"],
  ])("keeps its status and traps (%#)", (script, status, stdout) => {
    expect(masked(script, secrets)).toMatchObject({ status, stdout, stderr: "" });
    expect(masking(script, secrets)).not.toContain("3n-value");
  });

  test("is logged as it runs, and loses its value when its group is ended", async () => {
    const VALUE = join(scratch(), "value");
    const script = `trap 'echo "bye $TOKEN"; exit 9' TERM; echo "$TOKEN" >"$VALUE"; echo ready; while :; do sleep 0.1; done`;
    const env = { PATH: process.env.PATH, VALUE, ...secrets };
    const child = spawn("bash", ["--norc", "-ec", masking(script, secrets)], { env, detached: true });
    let log = "";
    child.stdout.on("data", (chunk) => (log += chunk));
    const ended = new Promise((resolve) => child.on("close", resolve));
    await until(() => log.includes("ready"), 20).finally(() => process.kill(-child.pid!, "SIGTERM"));
    expect(await ended).toBe(9);
    expect(log).toContain("bye ***");
    expect(readFileSync(VALUE, "utf8").trim()).toBe(removedValue);
  });

  test("keeps a file that its value only links to", () => {
    const dir = scratch({ mine: secrets.TOKEN });
    masked(`ln -s ${dir}/mine "$VALUE"`, secrets, { VALUE: join(dir, "value") });
    expect(readFileSync(join(dir, "mine"), "utf8")).toBe(secrets.TOKEN);
  });

  test.concurrent.each(["", "on: here,"])("with %j leaves no secret in a value file", async (place) => {
    const here = project(`
      hosts: { here: {} }
      targets:
        fine: { ${place} pass-env: [TOKEN], run: 'echo \${#TOKEN} >$VALUE' }
        leaks: { ${place} pass-env: [TOKEN], run: 'printf ''"\\\\u0074%s"'' "\${TOKEN#t}" >$VALUE' }
        fails: { ${place} pass-env: [TOKEN], run: 'echo "$TOKEN" >$VALUE; exit 3' }`);
    const { targets } = await here.make(["fine", "leaks", "fails"], secrets);
    expect(targets.fine.value).toBe(12);
    expect(targets.leaks.reason).toContain("its value holds a variable from pass-env");
    expect(targets.fails.reason).toContain("status 3");
    expect(execFileSync("sh", ["-c", "grep -rl 3n-value . || true"], { cwd: here.dir, encoding: "utf8" })).toBe("");
  });
});
