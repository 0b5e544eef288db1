// What `omega-pipeline digest` loads. Paths are local, nothing here uses Effect, and HDF5 loads on first use. Bad input
// throws a BadFile, whose message names the file and the cause.
export { ghostWidthIn } from "./checkpoints.ts";
export { compareDigests, type DigestRules } from "./compare.ts";
export { compareWithPositions, type PositionRules } from "./compare-positions.ts";
export type { Comparison, Tolerances } from "./findings.ts";
export { positionsBeside } from "./positions.ts";
export { compareResiduals } from "./residuals.ts";
export { AbsentFile, accessFile, BadFile } from "./source.ts";
export { digestFiles } from "./write.ts";
