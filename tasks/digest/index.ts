// Digests of HDF5 checkpoints, and their comparison. Paths are local, nothing here uses Effect, and HDF5 loads on first
// use. Bad input throws a BadFile, whose message names the file and the cause.
export { type Checkpoint, checkpointsIn, ghostWidth, ghostWidthIn, variableOf } from "./checkpoints.ts";
export { compareDigests, type DigestRules } from "./compare.ts";
export type { Comparison, Finding, Tolerances } from "./findings.ts";
export { parseDigest, type Row } from "./format.ts";
export { compareResiduals } from "./residuals.ts";
export { AbsentFile, BadFile, reaching, type Source } from "./source.ts";
export type { NonFinite } from "./summary.ts";
export { type Visited, visitDatasets } from "./visit.ts";
export { type Digest, type DigestOptions, digestDirectory, digestFiles } from "./write.ts";
