// The `files.find` task kind, which finds a directory to adopt.
import { posix } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Found, type Match, stampIsBuilt, stampName, type TaskKind } from "../../graph/index.ts";

const Args = Schema.Struct({
  in: Schema.Array(Schema.NonEmptyString).annotations({ description: "Directories to try, in order" }),
  holding: Schema.NonEmptyString.annotations({ description: "The file that marks a finished result" }),
  text: Schema.optional(Schema.String).annotations({ description: "What that file must say" }),
});

export const findDirectory: TaskKind<typeof Args.Type, Match | null> = {
  name: "files.find",
  description: "For `adopt`: the first of some directories that holds a marker file",
  version: 1,
  args: Args,
  value: Found,
  unkeyed: ["in"],
  run: (args, { host, note, spoiled }) =>
    Effect.gen(function* () {
      for (const dir of args.in.map((path) => posix.resolve(host.root, path))) {
        const marker = posix.join(dir, args.holding);
        if (spoiled.includes(dir) || !(yield* host.stat(marker))) continue;
        const stamp = yield* host.read(posix.join(dir, stampName));
        if (stamp !== null && !stampIsBuilt(stamp)) continue;
        if (args.text === undefined || (yield* host.read(marker))?.trim() === args.text.trim()) {
          return { value: { dir, job: null } };
        }
        note(`${dir} is not adopted: ${args.holding} does not say ${args.text}`);
      }
      return { value: null };
    }),
};
