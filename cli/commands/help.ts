// The `help` command for a task kind: describes its arguments and its value, from its Schemas.
import { Help } from "commander";
import * as JSONSchema from "effect/JSONSchema";
import { taskKinds } from "../../tasks/kinds.ts";

/** The part of a JSON Schema node that this file reads. */
interface SchemaNode {
  readonly $id?: string;
  readonly $ref?: string;
  readonly $defs?: Readonly<Record<string, SchemaNode>>;
  readonly type?: string;
  readonly description?: string;
  readonly enum?: readonly unknown[];
  readonly required?: readonly string[];
  readonly properties?: Readonly<Record<string, SchemaNode>>;
  readonly anyOf?: readonly SchemaNode[];
}

/** How Effect marks a Struct with no fields. */
const emptyMapping = "/schemas/%7B%7D";
const typeNames: Readonly<Record<string, string>> = { string: "text", array: "list", object: "mapping" };

/** The forms that a node may take, with its references followed. */
function formsOf(node: SchemaNode, root: SchemaNode): SchemaNode[] {
  const named = node.$ref && root.$defs?.[node.$ref.replace("#/$defs/", "")];
  return named ? formsOf(named, root) : (node.anyOf?.flatMap((each) => formsOf(each, root)) ?? [node]);
}

/** A node's type in the words of a YAML file, as in "text or null". */
function typeOf(node: SchemaNode, root: SchemaNode): string {
  const names = formsOf(node, root).flatMap(
    ({ enum: choices, type = "anything" }) => choices?.map((each) => JSON.stringify(each)) ?? typeNames[type] ?? type,
  );
  return [...new Set(names)].join(" or ");
}

/** A mapping's fields, each with what is to be said of it. Any other value is one row, which gives its type. */
function rowsOf(root: SchemaNode, unkeyed: readonly string[] = []): (readonly [string, string])[] {
  const mapping = formsOf(root, root).find(({ properties }) => properties);
  if (!mapping) return root.$id === emptyMapping ? [] : [[typeOf(root, root), ""]];
  return Object.entries(mapping.properties ?? {}).map(([name, field]) => {
    const notes = [
      typeOf(field, root),
      !mapping.required?.includes(name) && "optional",
      unkeyed.includes(name) && "not in the key",
    ];
    // Effect's own descriptions, such as "a string", begin in lower case.
    const meaning = /^[A-Z]/.test(field.description ?? "") ? ` ${field.description}` : "";
    return [name, `(${notes.filter(Boolean).join(", ")})${meaning}`];
  });
}

/** What `help KIND` prints, laid out like `--help` in a window of that many columns. */
export async function kindHelp(name: string, columns = 80): Promise<string> {
  const kind = await (taskKinds[name] as (typeof taskKinds)[string])();
  const layout = new Help();
  layout.prepareContext({ helpWidth: columns });
  const section = (title: string, rows: ReturnType<typeof rowsOf>) => {
    const width = Math.max(...rows.map(([term]) => term.length));
    const lines = rows.map(([term, text]) => layout.formatItem(term, width, text, layout));
    return [title, ...(lines.length > 0 ? lines : ["  none"])].join("\n");
  };
  const gate = kind.gate ? ` It acts only with --${kind.gate}.` : "";
  const parts = [
    `uses: ${name}`,
    layout.boxWrap(`${kind.description.replace(/\.$/, "")}.${gate}`, columns),
    section("Arguments, under `with`:", rowsOf(JSONSchema.make(kind.args) as SchemaNode, kind.unkeyed)),
    section("Value:", rowsOf(JSONSchema.make(kind.value) as SchemaNode)),
  ];
  return `${parts.join("\n\n")}\n`;
}
