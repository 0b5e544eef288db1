// The `cime.rows` task kind, which says which test runs in which image.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type TaskKind } from "../../graph/index.ts";
import { fullNameOf, TestName } from "./test-name.ts";

const Args = Schema.Struct({
  machine: Schema.String,
  compilers: Schema.Array(Schema.String).annotations({ description: "The compiler of each image" }),
  images: Schema.Array(Schema.String).annotations({ description: "The id of each image, in the same order" }),
  tests: Schema.Array(TestName),
});

export const rows: TaskKind<typeof Args.Type, readonly string[]> = {
  name: "cime.rows",
  description: "Lists `IMAGE/TEST` for each test and each image whose compiler it allows. Fails if a test has none.",
  version: 1,
  args: Args,
  value: Schema.Array(Schema.String),
  run: ({ machine, compilers, images, tests }) => {
    const imagesFor = (test: string) => images.filter((_, at) => fullNameOf(test, machine, compilers[at] ?? ""));
    const stray = tests.find((test) => imagesFor(test).length === 0);
    if (!stray) return Effect.succeed({ value: tests.flatMap((test) => imagesFor(test).map((id) => `${id}/${test}`)) });
    const known = [...new Set(compilers)].map((compiler) => `${machine}_${compiler}`).join(" or ");
    return new Failed({
      reason: `no image can run ${stray}. The fourth part of its name must be ${known}`,
      needsUser: true,
    });
  },
};
