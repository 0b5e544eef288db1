// Lists every instance under its target. `browser.js` filters the list, and shows a long one a part at a time.
import { formatDuration, type Pipeline } from "../../graph/index.ts";
import { phrase } from "./blocks.ts";
import { type Html, html, idOf } from "./html.ts";
import { gravityOf, type Instance, pageStates, secondsIn, type Target, tally, tones } from "./instances.ts";
import { failureId } from "./sections.ts";

export const targetId = (name: string): string => `target ${name}`;

const mostNeeds = 20;

/** `withLogs` are the instances that have an entry among the failures. */
export function targetList(pipeline: Pipeline, targets: readonly Target[], withLogs: ReadonlySet<Instance>): Html {
  const item = (instance: Instance) => {
    const { label, state, reason, host, spans, outcome } = instance;
    const job = outcome.job ?? spans.at(-1)?.job;
    const facts = [
      spans.length > 0 && formatDuration(secondsIn(spans)),
      host && `on ${host}`,
      job && `job ${job}`,
      reason,
    ];
    const to = withLogs.has(instance) ? failureId(label) : undefined;
    return html`<li data-state="${state}">${phrase({ text: state, tone: tones[state], to })} <b>${label}</b> <small>${facts.filter(Boolean).join(" · ")}</small></li>`;
  };
  const group = ({ name, needs, instances }: Target) => {
    const links = needs
      .slice(0, mostNeeds)
      .map((need, index) => [index > 0 && ", ", phrase({ text: need, to: targetId(need) })]);
    const more = needs.length > mostNeeds && ` and ${needs.length - mostNeeds} more`;
    const unknown = html`<li data-state="pending"><b>${name}</b> <small>is not looked at until earlier targets have run</small></li>`;
    return html`<details id="${idOf(targetId(name))}">
      <summary><b>${name}</b> ${tally(instances).map((each) => [phrase(each), " "])}<small>${pipeline.targets[name]?.description}</small></summary>
      ${needs.length > 0 && html`<p><small>Needs ${links}${more}</small></p>`}
      <ul>${instances.length > 0 ? instances.map(item) : unknown}</ul></details>`;
  };
  const states = pageStates.filter((state) =>
    targets.some(({ instances }) => instances.some((each) => each.state === state)),
  );
  const sorted = targets.toSorted((a, b) => gravityOf(a.instances[0]) - gravityOf(b.instances[0]));
  return html`<div id="filter" role="search" hidden>
      <label>Filter <input type="search" placeholder="name, host or reason"></label>
      <label>State <select><option value="">any</option>${states.map((state) => html`<option>${state}</option>`)}</select></label>
      <output></output></div>
    <div id="groups">${sorted.map(group)}</div>`;
}
