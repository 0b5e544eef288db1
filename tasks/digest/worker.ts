import { parentPort, workerData } from "node:worker_threads";
import { type Summary, summaries } from "./summary.ts";

const done: Summary[] = [];
for await (const summary of summaries(workerData)) done.push(summary);
parentPort?.postMessage(done);
