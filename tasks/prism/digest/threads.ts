// Shares checkpoints among this thread and workers, which stay warm for the next digest.
import { MessageChannel, Worker } from "node:worker_threads";
import { type DigestJob, type Summary, summarise } from "./summary.ts";

/** A thread costs memory, and a start that only this much input repays. */
const [mostThreads, bytesPerThread] = [4, 100e6];

const workers = new Set<Worker>();
let bytesSoFar = 0;

function startWorker(): void {
  // build.js puts the worker among the chunks, where this code is too.
  const worker = new Worker(`${import.meta.dirname}/digest-worker.js`);
  worker.setMaxListeners(0).on("error", () => workers.delete(worker));
  worker.unref();
  workers.add(worker);
}

function summariseIn(worker: Worker, job: DigestJob): Promise<Summary[]> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve, reject) => {
    worker.once("error", reject).postMessage({ job, port: port2 }, [port2]);
    port1.once("message", (done) => {
      worker.off("error", reject);
      port1.close();
      resolve(done);
    });
  });
}

/** The summaries in the order of the paths, as far as the first bad file. */
export async function summariseOnThreads(
  work: Omit<DigestJob, "next">,
  bytes: number,
  most: number,
): Promise<Summary[]> {
  const job = { ...work, next: new Int32Array(new SharedArrayBuffer(4)) };
  bytesSoFar += bytes;
  const threads = Math.min(most, mostThreads, work.paths.length, Math.floor(bytesSoFar / bytesPerThread));
  while (workers.size < threads - 1) startWorker();
  const helping = [...workers].slice(0, Math.max(0, threads - 1)).map((worker) => summariseIn(worker, job));
  return (await Promise.all([...helping, summarise(job)])).flat().sort((a, b) => a.index - b.index);
}
