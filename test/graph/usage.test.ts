import { expect, test } from "vitest";
import { nodeHoursOf } from "../../graph/index.ts";
import { batchSystems } from "../../resources/schedulers/environment.ts";
import { parseQstat, stateOf } from "../../resources/schedulers/pbs-listing.ts";
import { seeded } from "../support/random.ts";

const hour = 3_600_000;

test.for([1, 2, 3, 4, 5])("each hour of each job counts once, however many shared it (seed %i)", (seed) => {
  const random = seeded(seed);
  const busy = new Set<string>();
  const targets = Array.from({ length: 12 }, () => {
    const [job, from, length] = [`${random.below(3)}`, random.below(20), random.below(5)];
    for (let at = from; at < from + length; at++) busy.add(`${job} ${at}`);
    const outsideJob = { began: 0, ended: hour };
    return { spans: [outsideJob, { job, nodes: 2, began: from * hour, ended: (from + length) * hour }] };
  });
  expect(nodeHoursOf(targets)).toBe(2 * busy.size);
});

test("a batch script's header says what it asks for", () => {
  expect(batchSystems.requestIn("#!/bin/bash\n#SBATCH  --nodes=2\n#SBATCH  --time=90\n")).toEqual({
    nodes: 2,
    walltime: 5400,
  });
  expect(batchSystems.requestIn("#PBS -l select=3\n#PBS -l walltime=0:30:00\n")).toEqual({ nodes: 3, walltime: 1800 });
});

test("PBS's time used is read, and not the time asked for", () => {
  const job = {
    job_state: "F",
    Resource_List: { nodect: 2, walltime: "05:00:00" },
    resources_used: { walltime: "01:00:00" },
    Exit_status: 0,
    history_timestamp: 7200,
  };
  const { jobs } = parseQstat({ status: 0, stdout: JSON.stringify({ Jobs: { "1.pbs": job } }, null, 4), stderr: "" });
  expect([...jobs.values()].map(stateOf)).toMatchObject([{ ran: { began: hour, ended: 2 * hour, nodes: 2 } }]);
});
