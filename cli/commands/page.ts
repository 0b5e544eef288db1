// The `page` command: writes one self-contained HTML file about a pipeline's work. It runs no target.
import { lstatSync, readFileSync, realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { fileNameFor, ifThere, Mistake, messageOf, writeAtomically } from "../../graph/index.ts";
import { partsOf } from "../../tasks/kinds.ts";
import type { Invocation } from "../boot/invocation.ts";
import { perform } from "../boot/perform.ts";
import { composePage } from "../page/compose.ts";
import { documentOf, pageOpening } from "../page/document.ts";

/** No page is this large, so a larger file need not be read. */
const tooLarge = 500_000_000;

function isPage(path: string): boolean {
  const stat = ifThere(() => statSync(path));
  return Boolean(stat?.isFile() && stat.size < tooLarge && readFileSync(path).indexOf(pageOpening) === 0);
}

/** Calls `write` with the file that the path leads to, unless something other than an earlier page is there. */
function replacePage(path: string, write: (file: string) => void): void {
  try {
    if (!ifThere(() => lstatSync(path))) write(path);
    else if (isPage(path)) write(realpathSync(path));
    else throw new Error("the file exists and is not an earlier page, so it is left as it is");
  } catch (error) {
    throw new Mistake({ message: `Cannot write ${path}: ${messageOf(error)}. Name another file with --out.` });
  }
}

export async function pageCommand(invocation: Invocation): Promise<number> {
  const { pipeline, params, options } = invocation;
  // Among the state, the page is no target's input, and git ignores it.
  const path = resolve(options.out ?? `${pipeline.state}/pages/${fileNameFor(params.subject || "page")}.html`);
  replacePage(path, () => {});
  const page = (await perform(invocation, composePage(invocation, await partsOf("page", pipeline))))?.value;
  if (!page) return 130;
  const text = documentOf(page);
  replacePage(path, (file) => writeAtomically(file, text));
  process.stderr.write(page.warnings.map((warning) => `${warning}\n`).join(""));
  process.stdout.write(`${path}\n`);
  return 0;
}
