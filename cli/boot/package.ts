// Where the installed program's own files lie.
import { statSync } from "node:fs";
import { dirname, join } from "node:path";

/** The directory of the bundle. This code runs from `chunks/`, one level below it. */
export const bundleDir: string = dirname(import.meta.dirname);

export const entryFile: string = join(bundleDir, "omega-pipeline.js");

export const packagedPipeline: string = join(dirname(bundleDir), "pipeline.yaml");

/** The pipelines that `include` knows by name. */
export const packaged: Readonly<Record<string, string>> = {
  omega: packagedPipeline,
  prism: join(dirname(bundleDir), "examples/prism/pipeline.yaml"),
  e3sm: join(dirname(bundleDir), "examples/e3sm/pipeline.yaml"),
};

/** A stamp of this program that changes whenever it is rebuilt or installed again. */
export function programStamp(): string {
  const { ino, ctimeMs } = statSync(entryFile);
  return `${ino}:${ctimeMs}`;
}
