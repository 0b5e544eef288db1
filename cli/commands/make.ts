// The `make` command: builds targets, shows progress, and prints the summary and the next command.
import { fstatSync } from "node:fs";
import { availableParallelism } from "node:os";
import * as Effect from "effect/Effect";
import {
  durationHint,
  type Event,
  isSettled,
  Mistake,
  make,
  type Outcome,
  parseDuration,
  type Request,
} from "../../graph/index.ts";
import { partsOf, taskKinds } from "../../tasks/kinds.ts";
import { type Invocation, lookingAt } from "../boot/invocation.ts";
import { perform } from "../boot/perform.ts";
import { describeGoals } from "../display/goals.ts";
import { jsonOf } from "../display/json.ts";
import { byTargetOrder, type Display, endLine, lineDisplay } from "../display/lines.ts";
import { painterFor } from "../display/style.ts";
import {
  commandFor,
  describeEnding,
  describeNext,
  describeParams,
  describeWithheld,
  logStep,
  nextCommand,
  type Suggestion,
  statusOf,
  suggested,
} from "../display/summary.ts";
import { type Timed, traceWriter } from "../display/trace.ts";
import { checkRemembered } from "./lapsing.ts";

function requestOf(invocation: Invocation, emit: Request["emit"]): Request {
  const { pipeline, gates, targets, options } = invocation;
  if (options.jobs !== undefined && !/^[1-9]\d*$/.test(options.jobs)) {
    throw new Mistake({
      message: `-j cannot be "${options.jobs}". Give the number of scripts to run at once, 1 or more.`,
    });
  }
  if (
    gates.has("upload") &&
    !options.store &&
    !Object.values(pipeline.targets).some(({ uses, outward }) => uses ?? outward)
  ) {
    throw new Mistake({ message: "--upload has nowhere to upload to. Name a store with --store URL." });
  }
  const wait = options.wait === undefined ? undefined : parseDuration(options.wait);
  if (wait === null) throw new Mistake({ message: `--wait cannot be "${options.wait}". ${durationHint}` });
  return {
    ...lookingAt(invocation, targets.length > 0 ? targets : Object.keys(pipeline.targets).slice(0, 1), emit),
    gates,
    rerun: options.rerun ?? [],
    jobs: Number(options.jobs ?? availableParallelism()),
    dryRun: Boolean(options.dryRun),
    failFast: Boolean(options.failFast),
    mayPassOver: !(options.json || options.verbose || options.trace || options.dryRun || options.detach),
    deadline: wait === undefined ? undefined : performance.timeOrigin + wait * 1000,
  };
}

async function displayFor({ pipeline, options }: Invocation, products: NodeJS.WriteStream): Promise<Display> {
  const { isTTY, columns, rows } = process.stderr;
  const canRedraw = isTTY && columns > 0 && rows > 0 && process.env.TERM !== "dumb" && !process.env.CI;
  const verbose = Boolean(options.verbose || options.dryRun);
  // Redrawing would erase what the reader of a pipe, such as tee, writes to the same terminal.
  if (!canRedraw || options.json || options.dryRun || fstatSync(1).isFIFO()) return lineDisplay(products, verbose);
  return (await import("../display/live.ts")).liveDisplay(products, Object.keys(pipeline.targets), verbose);
}

export async function makeCommand(asked: Invocation): Promise<number> {
  const { pipeline, gates, options } = asked;
  const firstRequest = requestOf(asked, () => {});
  const [gate] = gates;
  if (gate && !firstRequest.dryRun) asked.params.insistOnSubject(`--${gate}`);
  const writeTrace = options.trace === undefined ? undefined : traceWriter(options.trace);
  const { invocation, events, stopped } = await checkRemembered(asked, firstRequest);
  const { params } = invocation;

  const products = options.json ? process.stderr : process.stdout;
  const display = await displayFor(invocation, products);
  const timeline: Timed[] = [];
  const ended = new Map<string, Outcome | undefined>();
  let goals: readonly string[] = [];
  const suggestions: Suggestion[] = [];
  const notes = new Set<string>();
  // The targets that `checkRemembered` built are met a second time. Keep their first outcomes, and show a note once.
  const emit = (event: Event) => {
    if (event.type === "note") {
      const note = `${event.target} ${event.text}`;
      if (notes.has(note)) return;
      notes.add(note);
    }
    if (event.type === "wanted" && !ended.has(event.target)) ended.set(event.target, undefined);
    if (event.type === "ended") {
      const { outcome } = event;
      if (outcome.state !== "cached" || !ended.get(outcome.target)?.record) ended.set(outcome.target, outcome);
      if (options.trace) timeline.push({ outcome, end: process.uptime() });
      if (!options.dryRun) params.bind(outcome);
    }
    if (event.type === "goals") goals = event.targets;
    if (event.type === "suggestion") suggestions.push(event);
    display.show(event);
  };
  const request = requestOf(invocation, emit);
  process.stderr.write(describeParams(params));

  const building =
    options.detach && !request.dryRun
      ? (await import("../detach/detach.ts")).makeDetached(pipeline, request)
      : Effect.as(make(pipeline, taskKinds, request), []);

  // Save the parameters before building, so that a killed command loses none. `forget` undoes that after a wrong call.
  const forget = request.dryRun ? () => {} : params.remember();
  for (const event of events) emit(event);
  const build = async () => {
    if (stopped) return stopped === "failed" ? { value: [] } : null;
    return perform(invocation, building);
  };
  const finished = await build()
    .catch((error) => {
      forget();
      throw error;
    })
    .finally(() => display.close());

  const inOrder = byTargetOrder(Object.keys(pipeline.targets));
  const outcomes = [...ended.values()].filter((outcome) => outcome !== undefined).sort(inOrder);
  const tolerated = outcomes.flatMap((outcome) => outcome.tolerated ?? []).filter((label) => !goals.includes(label));
  const counted = outcomes.filter(({ target }) => !tolerated.includes(target));
  const status = finished ? statusOf(counted) : 130;
  if (status === 2 && !outcomes.some(({ host, seconds }) => host && seconds)) forget();
  // A report of a failure still meets its goal. Then the next command is the one that it proposes, and not a retry.
  const areMet = goals.map((goal) => ended.get(goal)).every((outcome) => outcome && isSettled(outcome));
  const proposed = suggested(invocation, suggestions);
  const own = (areMet && proposed) || (nextCommand(invocation, counted, !finished) ?? proposed);
  const ownSteps = own ? [{ command: own }] : status === 1 ? logStep(invocation, counted) : [];
  const parts = finished && status !== 2 && !request.dryRun ? await partsOf("summary", pipeline) : [];
  const summary = parts
    .map((part) =>
      part({
        pipeline,
        params,
        goals,
        gates,
        verbose: Boolean(options.verbose),
        outcomes: new Map(outcomes.map((outcome) => [outcome.target, outcome])),
        next: ownSteps,
        command: (words, flags) => commandFor(invocation, words, flags),
      }),
    )
    .find(Boolean);
  const steps = summary?.next ?? ownSteps;
  const next = steps[0]?.command ?? null;
  products.write(describeWithheld(outcomes, Boolean(options.verbose)));
  if (writeTrace) process.stderr.write(writeTrace(timeline));
  const paint = painterFor(process.stderr);
  const passedOver = invocation.lastBuild.passedOver(outcomes);
  const uncounted = passedOver.map(({ key }) => (key ? "cached" : "skipped"));
  const ending = describeEnding(outcomes, paint, invocation, uncounted, [...tolerated, ...(summary?.explained ?? [])]);
  const answer = summary
    ? `\n${summary.text}`
    : finished && status !== 2 && !request.dryRun
      ? describeGoals(outcomes, goals)
      : "";
  process.stderr.write(
    `${(finished?.value ?? ["Interrupted."]).map((line) => `${line}\n`).join("")}${ending}${answer}${describeNext(steps)}`,
  );
  if (options.json) process.stdout.write(jsonOf(outcomes, next));
  if (status === 0 && !summary && !request.dryRun && !options.trace && request.rerun.length === 0 && gates.size === 0) {
    invocation.lastBuild.keep(pipeline, request, outcomes, passedOver, (again) => ({
      stdout: options.json ? jsonOf(again, null) : "",
      stderr:
        describeParams(params) +
        (options.verbose ? again.map((each) => endLine(each, paint)).join("") : "") +
        describeEnding(again, paint, invocation, uncounted) +
        describeGoals(again, goals),
    }));
  }
  return status;
}
