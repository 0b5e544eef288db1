// Draws charts as SVG when the page is made, so that the page needs no library. The style sheet gives their colours.
import type { PlotOptions } from "@observablehq/plot";
import type { Chart } from "../../tasks/page-blocks.ts";
import { axisX, axisY, dot, gridY, lineY, parseHTML, plot, ruleX, text } from "./drawing-libraries.ts";
import { Html, html, printable, shortened } from "./html.ts";

export function drawn(label: string, options: PlotOptions): Html {
  const { document } = parseHTML("<html></html>");
  const svg = plot({ ...options, document, className: "chart", ariaLabel: printable(label), figure: false });
  svg.querySelector("style")?.remove();
  svg.setAttribute("role", "img");
  return new Html(svg.outerHTML);
}

const figureText = (value: number): string =>
  value !== 0 && (value < 0.01 || value >= 1e5) ? value.toExponential(0) : `${Number(value.toPrecision(3))}`;

/** Whole powers of ten around these values, with at most five ticks. */
function decades(values: readonly number[]): number[] {
  const powers = values.length > 0 ? values.map(Math.log10) : [0];
  const low = Math.ceil(powers.reduce((a, b) => Math.min(a, b))) - 1;
  const range = Math.ceil(powers.reduce((a, b) => Math.max(a, b))) - low;
  const step = Math.ceil(range / 4);
  return Array.from({ length: Math.ceil(range / step) + 1 }, (_, index) => Number(`1e${low + index * step}`));
}

export function seriesCharts({ measure, style, steps, series }: Chart): Html {
  const isNumber = (value: unknown): value is number => typeof value === "number" && (style === "line" || value > 0);
  const logTicks = decades(series.flatMap(({ values }) => values.filter(isNumber).filter(Boolean)));
  const bottom = style === "log" ? logTicks[0] : 0;
  const labelled = [...steps.keys()].filter((step) => (steps.length - 1 - step) % Math.ceil(steps.length / 10) === 0);
  const charts = series.map(({ name, values }) => {
    const all = values.map((value, step) => ({ step, value, title: printable(`${steps[step]}: ${value}`) }));
    const [numbers, words] = [
      all.filter(({ value }) => isNumber(value)),
      all.filter(({ value }) => typeof value === "string"),
    ];
    const at = { x: "step", y: "value" };
    const ticks = style === "log" ? logTicks : 4;
    const highest = Math.max(0, ...values.filter(isNumber));
    const chart = drawn(`${measure} of ${name}`, {
      width: 330,
      height: 190,
      marginLeft: 48,
      marginTop: 18,
      marginBottom: 58,
      x: { type: "point", domain: [...steps.keys()], padding: 0.5 },
      y:
        style === "log"
          ? { type: "log", domain: [bottom, logTicks.at(-1)] }
          : { domain: [0, highest || 1], nice: true },
      marks: [
        gridY({ ticks }),
        axisY({ ticks, tickFormat: figureText, tickSize: 0, label: null }),
        axisX({
          ticks: labelled,
          tickFormat: (step) => shortened(steps[step] ?? "", 11),
          tickRotate: -40,
          label: null,
        }),
        style === "log"
          ? ruleX(numbers, { x: "step", y1: bottom, y2: "value", className: "accent" })
          : lineY(all, { x: "step", y: ({ value }) => (isNumber(value) ? value : null), className: "accent" }),
        dot(numbers, {
          ...at,
          r: steps.length > 40 ? 1.5 : 3,
          fill: "currentColor",
          title: "title",
          className: "accent",
        }),
        dot(style === "log" ? all.filter(({ value }) => value === 0) : [], { x: "step", y: bottom, title: "title" }),
        text(words, {
          x: "step",
          y: bottom,
          text: "value",
          title: "title",
          rotate: -90,
          textAnchor: "start",
          dy: -4,
          className: "bad",
        }),
      ],
    });
    return html`<figure><figcaption>${name}</figcaption>${chart}</figure>`;
  });
  return html`<h3>${measure}</h3><div class="charts">${charts}</div>`;
}
