import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { completionProject } from "../support/completion.ts";
import { read } from "../support/manual.ts";

const { cwd, env } = completionProject();
const cases = [
  ["ma", "make"],
  ["make rep", "report"],
  ["make report:a", "report:aurora"],
  ["make --depl", "--deploy"],
  ["make --depth=f", "--depth=full"],
  ["-C 'sub dir' make -f other.yaml e", "elsewhere"],
  ["make -f bro", "broken.yaml"],
];

/** Types a line and a tab at a shell on a terminal, and then has the shell print the last word. */
const typist = `zmodload zsh/zpty
zpty shell $1
zpty -w shell $2
zpty -w shell 'last() { for w; do :; done; echo "<$w>"; }; echo RE""ADY'
zpty -r shell seen '*READY*'
zpty -w shell "omega-pipeline $3"$'\\t\\C-a'"last "
zpty -r shell seen '*<[-a-z]*>*'
zpty -d shell
print -r -- $seen`;

/** The line that the manual gives for a shell's start-up file. */
const startUp = (shell: string) =>
  new RegExp(`^\\| ${shell} .*\`(.*)\` *\\|$`, "m").exec(read("docs/guide/editors.md"))![1]!.replace("\\|", "|");

const shells = {
  bash: ["bash --norc -i", startUp("bash")],
  zsh: ["zsh -f -i", `bindkey -e; autoload compinit; compinit -u -D; ${startUp("zsh")}`],
};

for (const [name, setup] of Object.entries(shells)) {
  test.each(cases)(`a tab in ${name} completes %s`, (line, word) => {
    const args = ["-f", "-c", typist, "zsh", ...setup, line];
    const options = { cwd, env: { ...env, TERM: "vt100" }, encoding: "utf8", timeout: 100_000 } as const;
    expect(execFileSync("zsh", args, options)).toContain(`<${word}>`);
  });
}

test.each(cases)("fish completes %s", (line, word) => {
  const args = ["-N", "-c", `${startUp("fish")}; complete -C $argv[1]`, `omega-pipeline ${line}`];
  const lines = execFileSync("fish", args, { cwd, env, encoding: "utf8" }).trim().split("\n");
  expect(lines.map((each) => each.split("\t")[0])).toEqual([word]);
});
