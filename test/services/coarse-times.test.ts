// The conformance scenario that needs a C compiler.
import { coarseTimes } from "../conformance/coarse-times.ts";
import { dir, job, on, plain } from "../conformance/modes.ts";
import { register } from "../conformance/scenario.ts";

for (const mode of [plain, dir, on, job]) register(mode, "coarse times", coarseTimes);
