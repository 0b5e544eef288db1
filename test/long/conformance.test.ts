// All of the conformance suite that needs no server, less the part that `npm test` runs.
import { dir, job, on, plain } from "../conformance/modes.ts";
import { conformance } from "../conformance/suite.ts";

for (const mode of [plain, on]) conformance(mode, ({ quick }) => !quick);
for (const mode of [dir, job]) conformance(mode);
