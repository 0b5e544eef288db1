// The commands to propose once `make` has written Testing comments, or has been kept from it.
import * as Arr from "effect/Array";
import { asText, isObject, type Outcome, parseDuration, splitSelector } from "../../../graph/index.ts";
import type { NextStep, SummaryCall } from "../../family.ts";
import { jobUnfinished } from "../polaris/invoke.ts";
import type { Report } from "./comment-file.ts";
import { counted } from "./objections.ts";

/** The row that an instance such as `coupled-case:aurora/intel/ERS` belongs to. */
const rowOf = ({ target }: Outcome): string => (splitSelector(target)[1] ?? "").split("/").slice(0, 2).join("/");

export const ranOutOfTime = (reason: string): boolean => /killed \([^)]*(time|ran out of its)/i.test(reason);

/** Twice the longest wall time that the tester has given, and at least two hours, which is above every default. */
export function longerWalltime({ params }: Pick<SummaryCall, "params">): string {
  const given = params.values.walltime;
  const times = Object.values(given && isObject(given) ? given : {}).map((time) => parseDuration(asText(time)) ?? 0);
  return `${Math.ceil(Math.max(3600, ...times) / 1800)}h`;
}

/** `make` again for jobs that left no results, with more time for those that ran out of it. */
function retry(call: SummaryCall, signature: readonly string[]): NextStep[] {
  const jobs = [...call.outcomes.values()].filter(({ code }) => code === jobUnfinished);
  if (jobs.length === 0) return [];
  const late = Arr.dedupe(jobs.filter(({ reason }) => ranOutOfTime(reason)).map(rowOf));
  const walltimes = late.flatMap((row) => ["--walltime", `${row}=${longerWalltime(call)}`]);
  const remark = late.length > 0 ? "goes on with more time" : "repeats the job; mend first whatever its log shows";
  return [{ command: call.command(["make", ...call.goals], [...walltimes, ...signature, "--submit"]), remark }];
}

/** For a row whose fields could not be listed or compared: the log that says why, and `make` again, which costs no job. */
function compareAgain(call: SummaryCall, signature: readonly string[]): NextStep[] {
  const failed = [...call.outcomes.values()].find(
    ({ target, state }) => state === "failed" && /^(fields|baseline-fields|compare):/.test(target),
  );
  if (!failed) return [];
  const log = { command: call.command(["log", failed.target]), remark: "says why the fields were not compared" };
  const remark = "compares the fields again once that is mended; it needs no job";
  return [...(failed.log ? [log] : []), { command: call.command(["make", ...call.goals], signature), remark }];
}

/** A control run on the first row whose differences have no known cause. */
function findCause(call: SummaryCall, reports: readonly Report[], signature: readonly string[]): NextStep[] {
  const open = reports.flatMap(({ verdicts }) => verdicts).filter(({ cause }) => cause?.isKnown === false);
  const hasTried = [...call.outcomes.keys()].some((label) => label.startsWith("control"));
  const isExplained = reports.some(({ verdicts }) => verdicts.some(({ cause }) => cause?.isKnown));
  const row = open.find((each) => call.outcomes.get(`suite:${each.row}`)?.record)?.row;
  if (!row || hasTried || isExplained) return [];
  const goals = call.goals.filter((goal) => !goal.startsWith("post"));
  const command = call.command(["make", `control:${row}`, ...namesFor(call, goals)], [...signature, "--submit"]);
  return [{ command, remark: "finds the cause (1 build, 1 job)" }];
}

/** Goals as the user would name them: `report`, if every site's is among them. */
function namesFor({ outcomes }: SummaryCall, goals: readonly string[]): readonly string[] {
  const plan = outcomes.get("plan")?.record?.value;
  const sites = plan && isObject(plan) && Array.isArray(plan.sites) ? plan.sites.length : 0;
  const others = goals.filter((goal) => !goal.startsWith("report:"));
  return goals.length - others.length === sites ? ["report", ...others] : goals;
}

/** `written` has this command's reports by site, and `lacking` the reports that it could not write. */
export function nextSteps(
  call: SummaryCall,
  written: ReadonlyMap<string, Report>,
  lacking: readonly Outcome[],
): NextStep[] {
  const { agent } = call.params.values;
  const signature = agent ? ["--agent", asText(agent)] : [];
  const posts = [...written.keys(), ...(call.outcomes.get("lint")?.record ? ["lint"] : [])].map((id) => `post:${id}`);
  const post = {
    command: call.command(["make", ...posts], ["--post"]),
    remark: `posts ${counted(posts.length, "comment")}; without --post it prints`,
  };
  const offer = written.size > 0 ? [post] : [];
  const again = retry({ ...call, goals: namesFor(call, call.goals) }, signature);
  if (lacking.length > 0 && again.length > 0) return [...again, ...offer];
  const mend = compareAgain({ ...call, goals: namesFor(call, call.goals) }, signature);
  if (lacking.length === 0 && mend.length > 0) return [...mend, ...offer];
  const isOpen = (goal: string) => !call.outcomes.get(goal)?.record && call.outcomes.get(goal)?.state !== "skipped";
  const own = call.goals.some(isOpen)
    ? call.next.filter(({ command }) => !/ make post\S* .*--post$/.test(command))
    : [];
  return own.length > 0 ? [...own, ...offer] : [...findCause(call, [...written.values()], signature), ...offer];
}
