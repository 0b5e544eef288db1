// The `polaris.ctest-changes` task kind, which compares the CTests that two builds define.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { sh, type TaskKind } from "../../../graph/index.ts";
import { Build } from "./build.ts";

const Args = Schema.Struct({ build: Build, baseline: Build });

const Names = Schema.Array(Schema.String);
export const CTestChanges = Schema.Struct({ added: Names, removed: Names });
export type CTestChanges = typeof CTestChanges.Type;

/** The names in `CTestTestfile.cmake`, which CMake writes bare, in quotes or in brackets. */
const testsDefinedIn = (text: string): string[] =>
  Arr.dedupe(
    [...text.matchAll(/^\s*add_test\((?:\[(=*)\[(.*?)\]\1\]|"([^"]*)"|([^\s)]+))/gim)].map(
      ([, , bracketed, quoted, bare]) => bracketed ?? quoted ?? bare ?? "",
    ),
  ).sort();

export const ctestChanges: TaskKind<typeof Args.Type, CTestChanges> = {
  name: "polaris.ctest-changes",
  description: "Lists the CTests that a build has gained and lost since the baseline's build.",
  version: 1,
  args: Args,
  value: CTestChanges,
  run: ({ build, baseline }, { host }) =>
    Effect.gen(function* () {
      const testsOf = ({ dir }: Build) =>
        Effect.map(host.exec(sh`find ${`${dir}/`} -name CTestTestfile.cmake -exec cat {} +`), ({ stdout }) =>
          testsDefinedIn(stdout),
        );
      const [ours, theirs] = yield* Effect.all([testsOf(build), testsOf(baseline)], { concurrency: "unbounded" });
      // A baseline that was built without tests says nothing about which are new.
      const added = theirs.length > 0 ? Arr.difference(ours, theirs) : [];
      return { value: { added, removed: Arr.difference(theirs, ours) } };
    }),
};
