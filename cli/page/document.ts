// Puts the sections into one HTML file that can load nothing, and run no script but its own.
import { createHash } from "node:crypto";
import type { Styled } from "../../tasks/page-blocks.ts";
import { phrase } from "./blocks.ts";
import { enhance } from "./browser.js";
import { Html, html, idOf } from "./html.ts";
import style from "./page.css";

/** How every page begins, which tells it from a file of the user's. */
export const pageOpening: string = "<!doctype html><!-- written by omega-pipeline page";

export interface Page {
  readonly title: string;
  /** When and of what it was made. */
  readonly about: string;
  readonly headline: Styled;
  readonly warnings: readonly string[];
  readonly sections: readonly { readonly title: string; readonly body: Html }[];
}

export function documentOf({ title, about, headline, warnings, sections }: Page): string {
  const script = `(${enhance})()`;
  const only = (source: string) => `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
  const policy = `default-src 'none'; img-src data:; style-src ${only(style)}; script-src ${only(script)}; base-uri 'none'; form-action 'none'`;
  const page = html`<html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${new Html(policy)}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>${title}</title><style>${new Html(style)}</style></head>
    <body><header><b>${title}</b> <small>${about}</small>
    <h1 class="${headline.tone}">${phrase(headline)}</h1>
    ${warnings.map((text) => html`<p>${phrase({ text, tone: "doubtful" })}</p>`)}
    <nav aria-label="Sections">${sections.map((each) => html`<a href="#${idOf(each.title)}">${each.title}</a>`)}</nav></header>
    <main>${sections.map((each) => html`<section id="${idOf(each.title)}"><h2>${each.title}</h2>${each.body}</section>`)}</main>
    <script>${new Html(script)}</script></body></html>`;
  return `${pageOpening}, format 1 -->\n${page.markup}\n`;
}
