import { statSync } from "node:fs";
import { dirname, join } from "node:path";

/** This code is in one of the bundle's chunks. */
export const bundleDir: string = dirname(import.meta.dirname);

export const entryFile: string = join(bundleDir, "omega-pipeline.js");

export const packagedPipeline: string = join(dirname(bundleDir), "pipeline.yaml");

/** Differs between builds and installations. */
export function programStamp(): string {
  const { ino, ctimeMs } = statSync(entryFile);
  return `${ino}:${ctimeMs}`;
}
