// Notices an edit of the input data that a kept test ran with. The data cannot enter the key, since the test downloads it.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Host, sh } from "../../graph/index.ts";

/** The hashes of the files by path, and the host's time when they were taken. */
export const InputFiles = Schema.Struct({
  at: Schema.String,
  hashes: Schema.Record({ key: Schema.String, value: Schema.String }),
});
export type InputFiles = typeof InputFiles.Type;

/** The files in `dir`; with `since`, only those that were touched after that time. */
export const inputFilesIn = (host: Host, dir: string, since?: string): Effect.Effect<InputFiles, Failed> =>
  Effect.gen(function* () {
    const touched = since ? ["-newerct", since] : [];
    const { status, stdout, stderr } = yield* host
      .exec(sh`set -o pipefail; date -u '+%Y-%m-%d %H:%M:%S UTC'
      cd ${dir} 2>/dev/null || exit 0
      find -L . -type f ${touched} | while IFS= read -r file; do
        hash=$(git hash-object --no-filters -- "$file") && printf '%s %s\n' "$hash" "$file" || exit
      done`)
      .pipe(Effect.catchTag("Waiting", ({ reason }) => new Failed({ reason, transient: true })));
    if (status !== 0)
      return yield* new Failed({ reason: `cannot read the input data in ${dir}`, detail: stderr.trim() });
    const hashes = [...stdout.matchAll(/^(\w+) \.\/(.*)$/gm)].map(([, hash, path]) => [path, hash]);
    return { at: stdout.slice(0, stdout.indexOf("\n")), hashes: Object.fromEntries(hashes) };
  });

/** A file whose contents are no longer as recorded. New and missing files do not count, since CIME downloads them. */
export const editedSince = (host: Host, dir: string, then: InputFiles): Effect.Effect<string | undefined, Failed> =>
  Effect.map(inputFilesIn(host, dir, then.at), ({ hashes }) =>
    Object.keys(hashes).find((path) => Object.hasOwn(then.hashes, path) && then.hashes[path] !== hashes[path]),
  );
