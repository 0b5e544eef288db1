// Draws when each target worked, with the critical path.
import { formatDuration, type Span } from "../../graph/index.ts";
import { criticalPath, type Timed } from "../display/trace.ts";
import { signs } from "./blocks.ts";
import { drawn } from "./charts.ts";
import { axisX, axisY, barX, gridX, ruleX, text } from "./drawing-libraries.ts";
import { count, type Html, html, printable, shortened } from "./html.ts";
import { type Instance, secondsIn, type Target } from "./instances.ts";

const mostRows = 40;

const endOf = ({ spans }: Instance): number => spans.at(-1)?.ended ?? 0;

/** An `always` target is checked again by every command, so its times are not those of the work around it. */
const isTimed = ({ spans, outcome }: Instance): boolean => spans.length > 0 && !outcome.always;

/** `instances` have each one's needs before it. One without times counts as ending with its needs, so the path passes through it. */
export function criticalAmong(instances: readonly Instance[]): Instance[] {
  const known = new Map<string, Timed & { readonly instance: Instance }>();
  for (const instance of instances) {
    const { label, outcome } = instance;
    const ready = (outcome.links ?? []).reduce((last, link) => Math.max(last, known.get(link)?.end ?? 0), 0);
    const [seconds, end] = isTimed(instance) ? [secondsIn(instance.spans), endOf(instance)] : [undefined, ready];
    known.set(label, { instance, outcome: { ...outcome, seconds }, end });
  }
  const path = criticalPath([...known.values()].sort((a, b) => a.end - b.end));
  return path.flatMap(({ outcome }) => known.get(outcome.target)?.instance ?? []);
}

/** The stretches that these spans cover, joined where they are at most `gap` milliseconds apart. */
function joined(spans: readonly Span[], gap: number): Span[] {
  const stretches: { began: number; ended: number }[] = [];
  for (const { began, ended } of spans.toSorted((a, b) => a.began - b.began)) {
    const last = stretches.at(-1);
    if (last && began <= last.ended + gap) last.ended = Math.max(last.ended, ended);
    else stretches.push({ began, ended });
  }
  return stretches;
}

/** Seconds along the axis. A pause that is over a minute, and longer than all the work together, takes no room. */
function axisFor(spans: readonly Span[]) {
  const stretches = joined(spans, Math.max(60_000, 1000 * secondsIn(joined(spans, 0))));
  const at = (time: number) =>
    secondsIn(stretches.map(({ began, ended }) => ({ began, ended: Math.min(ended, time) })));
  const [began, ended] = [stretches[0]?.began ?? 0, stretches.at(-1)?.ended ?? 0];
  return { at, began, ended, length: at(ended), cuts: stretches.slice(1).map((each) => at(each.began)) };
}

/** A row for each instance if they are few, and otherwise for each target. The critical path's rows are the last to go. */
function rowsOf(targets: readonly Target[], critical: ReadonlySet<Instance>) {
  const groups = targets
    .map(({ name, instances }) => ({ name, own: instances.filter(isTimed) }))
    .filter(({ own }) => own.length > 0);
  const isFew = groups.reduce((sum, { own }) => sum + own.length, 0) <= mostRows;
  const rows = groups
    .flatMap(({ name, own }) =>
      isFew || own.length === 1
        ? own.map((each) => ({ name: each.label, own: [each] }))
        : { name: `${name} ×${own.length.toLocaleString("en")}`, own },
    )
    .map(({ name, own }) => {
      const spans = joined(
        own.flatMap((each) => each.spans),
        0,
      );
      return { name, own, spans, isCritical: own.some((each) => critical.has(each)) };
    });
  const shown = rows
    .sort((a, b) => Number(b.isCritical) - Number(a.isCritical) || secondsIn(b.spans) - secondsIn(a.spans))
    .slice(0, mostRows)
    .sort((a, b) => (a.spans[0]?.began ?? 0) - (b.spans[0]?.began ?? 0));
  return { shown, leftOut: rows.length - shown.length };
}

const tickSteps = [
  0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200,
];

function ticksTo(length: number, most: number): number[] {
  const step = tickSteps.find((each) => length / each <= most) ?? 86_400 * Math.ceil(length / 86_400 / most);
  return Array.from({ length: Math.floor(length / step) + 1 }, (_, index) => index * step);
}

export const dateText = (time: number): string => `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;

export function timeline(targets: readonly Target[], path: readonly Instance[]): Html | undefined {
  if (path.length === 0) return undefined;
  const critical = new Set(path);
  const { at, began, ended, length, cuts } = axisFor(
    targets.flatMap(({ instances }) => instances.filter(isTimed).flatMap(({ spans }) => spans)),
  );
  const { shown, leftOut } = rowsOf(targets, critical);
  const bars = (spansOf: (row: (typeof shown)[number]) => readonly Span[]) =>
    shown.flatMap((each, row) =>
      joined(spansOf(each), length).map((span) => ({
        row,
        from: at(span.began),
        to: Math.max(at(span.ended), at(span.began) + length / 300),
        title: printable(`${each.name}: ${formatDuration(secondsIn([span]))} from ${dateText(span.began)}`),
      })),
    );
  const failures = shown.flatMap(({ own }, row) =>
    own
      .filter(({ state }) => state === "failed")
      .slice(0, 50)
      .map((each) => ({ row, at: at(endOf(each)) })),
  );
  const bar = { y: "row", x1: "from", x2: "to", title: "title", insetTop: 3, insetBottom: 3, rx: 2 };
  const draw = (width: number, most: number) => {
    const names = shown.map(({ name }) => shortened(name, most));
    const ticks = ticksTo(length, width / 120);
    return drawn("When each target worked", {
      width,
      height: 22 * shown.length + 32,
      marginTop: 4,
      marginRight: 24,
      marginLeft: 12 + 6.8 * Math.max(...names.map((name) => name.length)),
      x: { domain: [0, length || 1] },
      y: { type: "band", domain: [...shown.keys()] },
      marks: [
        gridX({ ticks }),
        axisX({ ticks, tickFormat: (seconds) => formatDuration(seconds).replace(/00[ms]$/, ""), label: null }),
        axisY({ tickFormat: (row) => names[row], tickSize: 0, label: null }),
        ruleX(cuts, { strokeDasharray: "4 3" }),
        barX(
          bars(({ spans }) => spans),
          { ...bar, className: "work" },
        ),
        barX(
          bars(({ own }) => own.flatMap((each) => (critical.has(each) ? each.spans : []))),
          { ...bar, className: "accent" },
        ),
        text(failures, { y: "row", x: "at", text: () => signs.bad, dx: 9, className: "bad" }),
      ],
    });
  };
  const steps = path.map(({ label, spans }) => `${label} (${formatDuration(secondsIn(spans))})`);
  const told = steps.length > 20 ? [...steps.slice(0, 10), `${steps.length - 20} more`, ...steps.slice(-10)] : steps;
  const notes = [
    `From ${dateText(began)} to ${dateText(ended)}. Solid bars are the critical path.`,
    failures.length > 0 && ` ${signs.bad} marks a failure.`,
    cuts.length > 0 &&
      ` Dashed lines stand for ${formatDuration((ended - began) / 1000 - length)} in which nothing ran.`,
    leftOut > 0 && ` Left out: ${count(leftOut, "other target")}.`,
  ];
  return html`<p><b>Critical path:</b> ${told.join(" → ")}</p>
    <div class="wide">${draw(1000, 40)}</div><div class="narrow">${draw(350, 19)}</div><p><small>${notes}</small></p>`;
}
