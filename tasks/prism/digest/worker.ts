// The entry of a worker thread that summarises checkpoints. It answers each job on the port that came with it.
import { parentPort } from "node:worker_threads";
import { summarise } from "./summary.ts";

parentPort?.on("message", async ({ job, port }) => port.postMessage(await summarise(job)));
