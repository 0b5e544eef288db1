// The part of the conformance suite that `npm test` runs.
import { on, plain } from "./modes.ts";
import { conformance } from "./suite.ts";

for (const mode of [plain, on]) conformance(mode, ({ quick }) => quick);
