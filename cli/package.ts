import { statSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** The bundle's directory. This code may be in its entry file or in one of its chunks. */
export const bundleDir: string =
  basename(import.meta.dirname) === "chunks" ? dirname(import.meta.dirname) : import.meta.dirname;

const packageDir: string = dirname(bundleDir);

export const omegaPipeline: string = join(packageDir, "pipeline.yaml");

/** Differs between builds and installations. */
export function programStamp(): string {
  const { ino, ctimeMs } = statSync(join(bundleDir, "omega-pipeline.js"));
  return `${ino}:${ctimeMs}`;
}
