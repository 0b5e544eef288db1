import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

export const root = join(import.meta.dirname, "../..");
export const read = (path: string) => readFileSync(join(root, path), "utf8");

const inDocs = readdirSync(join(root, "docs"), { recursive: true }).map((name) => `docs/${name}`);
export const pages = ["README.md", ...inDocs].filter((path) => path.endsWith(".md"));

export const fence = /^ *```(\w*)\n(.*?)^ *```$/gms;

/** A page's fenced blocks in one language. */
export const blocksOf = (page: string, language: string) =>
  [...read(page).matchAll(fence)].filter((match) => match[1] === language).map((match) => match[2]!);
