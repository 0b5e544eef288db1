// Turns the page's building blocks into HTML.
import * as Arr from "effect/Array";
import type { Block, ImageFile, Phrase, Tone } from "../../tasks/page-blocks.ts";
import { seriesCharts } from "./charts.ts";
import type { Reading } from "./host-files.ts";
import { type Content, type Html, html, idOf } from "./html.ts";

export const signs: Readonly<Record<Tone, string>> = { good: "✓", bad: "✕", doubtful: "!", busy: "▸", neutral: "–" };

/** Keeps a number such as 3.5e-4 on one line. */
const unbroken = (text: string): Content =>
  text.split(/(\d\.\de-\d+)/).map((part, index) => (index % 2 ? html`<span class="number">${part}</span>` : part));

export function phrase(given: Phrase): Html {
  const { text, tone, note, to } = typeof given === "string" ? ({ text: given } as Exclude<Phrase, string>) : given;
  const words = to === undefined ? unbroken(text) : html`<a href="#${idOf(to)}">${text}</a>`;
  const toned = tone ? html`<span class="${tone}"><i aria-hidden="true">${signs[tone]}</i>${words}</span>` : words;
  return html`${toned}${note && html` <small>${unbroken(note)}</small>`}`;
}

/** What is wider than the screen scrolls in a frame of its own, which the keyboard can reach. */
export const scrolling = (label: string, content: Content): Html =>
  html`<div class="scroll" tabindex="0" role="region" aria-label="${label}">${content}</div>`;

export const imagesIn = (blocks: readonly Block[]): ImageFile[] =>
  blocks.flatMap((block) => {
    if (block.type === "details") return imagesIn(block.blocks);
    if (block.type === "pair") return block.sides.filter((side) => typeof side !== "string");
    return block.type === "gallery" ? block.images : [];
  });

export type Images = ReadonlyMap<ImageFile, Reading<string>>;

const figure = (url: string, caption: string, name: string): Html =>
  html`<figure><button type="button" class="zoom" aria-pressed="false" title="Enlarge">
    <img src="${url}" alt="${name}"></button><figcaption>${caption}</figcaption></figure>`;

function gallery(files: readonly ImageFile[], images: Images): Html {
  const shown = files.flatMap((file) => {
    const url = images.get(file)?.read;
    return url ? figure(url, file.caption, file.caption) : [];
  });
  const left = Arr.groupBy(
    files.filter((file) => !images.get(file)?.read),
    (file) => `${images.get(file)?.why}`,
  );
  const notes = Object.entries(left).map(
    ([why, those]) =>
      html`<p><small>Left out, since ${why}: ${those.map(({ caption }) => caption).join(", ")}</small></p>`,
  );
  return html`<div class="gallery">${shown}</div>${notes}`;
}

function side(file: ImageFile | string, name: string, images: Images): Html {
  if (typeof file === "string") return html`<p class="absent">${file}</p>`;
  const { read, why } = images.get(file) ?? {};
  return read
    ? figure(read, file.caption, `${name}: ${file.caption}`)
    : html`<p class="absent">${file.caption}: left out, since ${why}<br><small>${file.path}</small></p>`;
}

function table({ head, rows }: Extract<Block, { type: "table" }>): Html {
  const line = ([first = "", ...rest]: readonly Phrase[]) => {
    const stretch = rest.length + 1 < head.length && html` colspan="${head.length - rest.length}"`;
    const cells = rest.map((cell, index) => {
      // On a phone the cells are stacked, each after its column's name.
      const place = (index === rest.length - 1 && stretch) || html` data-column="${head[index + 1]}"`;
      return html`<td${place}><div>${phrase(cell)}</div></td>`;
    });
    return html`<tr><th scope="row">${phrase(first)}</th>${cells}</tr>`;
  };
  const headings = head.map((name) => html`<th scope="col">${name}</th>`);
  return scrolling(
    `Table: ${head.join(", ")}`,
    html`<table><thead><tr>${headings}</tr></thead><tbody>${rows.map(line)}</tbody></table>`,
  );
}

export function blockHtml(block: Block, images: Images): Html {
  switch (block.type) {
    case "text":
      return html`<p>${phrase(block.text)}</p>`;
    case "list":
      return html`<ul>${block.items.map((item) => html`<li>${phrase(item)}</li>`)}</ul>`;
    case "table":
      return table(block);
    case "details":
      return html`<details${block.id && html` id="${idOf(block.id)}"`}${block.isOpen && html` open`}>
        <summary>${phrase(block.summary)}</summary>${block.blocks.map((each) => blockHtml(each, images))}</details>`;
    case "log":
      return html`<pre tabindex="0">${block.text}</pre>`;
    case "gallery":
      return gallery(block.images, images);
    case "pair":
      return html`<h3>${block.name}</h3><div class="pair">${block.sides.map((each) => side(each, block.name, images))}</div>`;
    case "chart":
      return seriesCharts(block);
  }
}
