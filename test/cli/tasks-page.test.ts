// The index of task kinds in the manual, and the `help` command that it points to.
import { expect, test } from "vitest";
import { kindHelp } from "../../cli/commands/help.ts";
import { taskKinds } from "../../tasks/kinds.ts";
import { run, scratch } from "../support/command.ts";

const names = Object.keys(taskKinds).sort();
const introduction = `# Task kinds

A task kind is a ready-made action that a target names under \`uses\`. To see a kind's arguments and value, ask the command:

\`\`\`sh
omega-pipeline help files.table
\`\`\`

<!-- \`npm run docs\` writes this page. -->`;

/** The kinds that any pipeline can use. The others are steps of the packaged pipelines. */
const isGeneral = (name: string) => /^(baseline|files|git|github|inputdata|warnings)\./.test(name);

async function item(name: string) {
  const { description } = await taskKinds[name]!();
  return `- \`${name}\`: ${description.split(/\.(?: |$)/)[0]}.`;
}

test("docs/reference/tasks.md lists every kind; `npm run docs` rewrites it", async () => {
  const steps = names.filter((name) => !isGeneral(name));
  const prefixes = [...new Set(steps.map((name) => name.replace(/\..*/, ".")))];
  const lineOf = (prefix: string) => steps.filter((name) => name.startsWith(prefix)).map((name) => `\`${name}\``);
  const parts = [
    introduction,
    "## For any pipeline",
    (await Promise.all(names.filter(isGeneral).map(item))).join("\n"),
    "## Steps of the Omega, PRISM and E3SM pipelines",
    prefixes.map((prefix) => `- ${lineOf(prefix).join(", ")}`).join("\n"),
  ];
  await expect(`${parts.join("\n\n")}\n`).toMatchFileSnapshot("../../docs/reference/tasks.md");
});

test("every kind's help has its arguments and its value", async () => {
  for (const name of names) expect(await kindHelp(name)).toMatch(/\nArguments.*:\n {2}\S.*\nValue:\n {2}\S/s);
});

test.concurrent.for([
  [["help", "github.comment"], 0, /only with --post\..*\n {2}title +\(text/s],
  [["help", "make"], 0, /^Usage: omega-pipeline make /],
  [["help"], 0, /^Usage: omega-pipeline \[options\]/],
  [["help", "files.tabel"], 2, /'files\.tabel' is invalid.*files\.table/],
  [["complete", "omega-pipeline help files."], 0, /^files\.find\nfiles\.table\n$/],
] as const)("%j", async ([args, status, pattern], { expect }) => {
  const ended = await run([...args], { cwd: scratch() });
  expect([ended.status, ended.stdout + ended.stderr]).toEqual([status, expect.stringMatching(pattern)]);
});
