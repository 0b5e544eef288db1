// The entry of a worker thread that summarises checkpoints.
import { parentPort, workerData } from "node:worker_threads";
import { summarise } from "./summary.ts";

void summarise(workerData).then((done) => parentPort?.postMessage(done));
