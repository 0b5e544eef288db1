import * as JSONSchema from "effect/JSONSchema";
import { expect, test } from "vitest";
import { taskKinds } from "../../tasks/kinds.ts";

/** The fields of a record's JSON Schema, also when the record may be null. */
const fieldsOf = (schema: any): [string, any][] =>
  Object.entries(schema.properties ?? schema.anyOf?.find((member: any) => member.properties)?.properties ?? {});

async function section(load: (typeof taskKinds)[string]) {
  const kind = await load();
  const args: any = JSONSchema.make(kind.args);
  const items = fieldsOf(args).map(([name, field]) => {
    const own = /^[A-Z]/.test(field.description ?? "") && field.description;
    const notes = [!args.required?.includes(name) && "optional", kind.unkeyed?.includes(name) && "not in the key"];
    const marks = notes.filter(Boolean).join(", ");
    return `- \`${name}\`${marks && ` (${marks})`}${own ? `: ${own}` : ""}`;
  });
  const value = fieldsOf(JSONSchema.make(kind.value)).map(([name]) => `\`${name}\``);
  return [
    `## ${kind.name}`,
    `${kind.description.replace(/\.$/, "")}.${kind.gate ? ` It acts only with \`--${kind.gate}\`.` : ""}`,
    items.join("\n"),
    value.length > 0 && `Its value has ${value.join(", ")}.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

test("docs/reference/tasks.md is what the Schemas say; `npm run docs` rewrites it", async () => {
  const sections = await Promise.all(
    Object.keys(taskKinds)
      .sort()
      .map((name) => section(taskKinds[name]!)),
  );
  const page = `# Task kinds\n\nWhat \`uses:\` can name. \`npm run docs\` writes this page from the kinds' Schemas.\n\n${sections.join("\n\n")}\n`;
  await expect(page).toMatchFileSnapshot("../../docs/reference/tasks.md");
});
