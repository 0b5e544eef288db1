// The `cime.source` task kind, which identifies the checkout under test.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Failed, type Host, type Stop, sh, sha256, stateDirName, type TaskKind } from "../../graph/index.ts";

/** `edits` and `untracked` are hashes that cover the submodules too, and are null if there are none. Ignored sources count as untracked. */
export const Source = Schema.Struct({
  dir: Schema.String,
  commit: Schema.String,
  submodules: Schema.String,
  edits: Schema.NullOr(Schema.String),
  untracked: Schema.NullOr(Schema.String),
  /** The first file that a build could compile although git neither tracks nor ignores it. */
  added: Schema.optional(Schema.String),
});
export type Source = typeof Source.Type;

const Args = Schema.Struct({
  except: Schema.Array(Schema.String).annotations({ description: "Untracked directories that are not source" }),
});

/** CIME compiles whole directories, so a file with one of these endings can change answers without any edit. */
const compiledEndings = "f f90 c cc cpp cxx cu h hh hpp inc".split(" ");
/** An ignored file counts if it ends in one of these. Others may be what a test leaves, such as Python's caches. */
const sourceEndings = [...compiledEndings, ..."in py pl pm sh cmake xml yaml yml nml".split(" ")];
const sourceNames = [
  ...sourceEndings.map((ending) => `*.${ending}`),
  "*CMakeLists.txt",
  "*user_nl_*",
  "*shell_commands",
];

/** Lists the edited files that git was told to overlook, by `assume-unchanged` or `skip-worktree`. */
const hiddenEdits = `git -c core.quotePath=false ls-files -v --stage | sed -n 's/^[hsS] 100... //p' |
  while read -r was _ file; do
    [ ! -f "$file" ] || { now=$(git hash-object -- "$file"); [ "$now" = "$was" ] || echo "$now $file"; }
  done`;

export const sourceIn = (host: Host, dir: string, except: readonly string[]): Effect.Effect<Source, Stop> =>
  Effect.gen(function* () {
    const ask = (script: string) =>
      Effect.flatMap(host.exec(`${sh`set -o pipefail; cd ${dir}`} && ${script}`), ({ status, stdout, stderr }) =>
        status === 0
          ? Effect.succeed(stdout.trim())
          : new Failed({
              reason: `git cannot read ${dir}. Put the pipeline at the top of the model's checkout`,
              detail: stderr.trim(),
            }),
      );
    const askEverywhere = (script: string) =>
      ask(`{ ${script}; } && ${sh`git submodule --quiet foreach --recursive ${script}`}`);
    const everywhere = (script: string) => Effect.map(askEverywhere(script), (text) => (text ? sha256(text) : null));
    const others = sh`git -c core.quotePath=false ls-files --others --exclude-standard ${[stateDirName, ...except].map((each) => `--exclude=/${each}`)}`;
    const notSource = [`*${stateDirName}/*`, "*node_modules/*", ...except].filter((path) => !/^(\/|\.\.)/.test(path));
    const wanted = [...sourceNames.map((name) => `:(icase)${name}`), ...notSource.map((path) => `:(exclude)${path}`)];
    const ignored = sh`git -c core.quotePath=false ls-files --others --ignored --exclude-standard -- ${wanted}`;
    const compiled = sh`-- ${compiledEndings.map((ending) => `:(icase)*.${ending}`)}`;
    // `displaypath` is the submodule's, and is unset at the top.
    const [added] = (yield* askEverywhere(
      `${others} ${compiled} | while IFS= read -r file; do printf '%s\\n' "\${displaypath:+$displaypath/}$file"; done`,
    )).split("\n");
    return {
      ...(added && { added }),
      dir,
      commit: yield* ask("git rev-parse HEAD"),
      submodules: sha256(yield* ask("git submodule --quiet foreach --recursive 'echo $displaypath $sha1'")),
      edits: yield* everywhere(`git diff-index --patch --binary --ignore-submodules=dirty HEAD && ${hiddenEdits}`),
      untracked: yield* everywhere(
        `{ ${others} && ${ignored}; } | while IFS= read -r file; do printf '%s\\n' "$file"; [ ! -f "$file" ] || git hash-object -- "$file"; done`,
      ),
    };
  });

export const source: TaskKind<typeof Args.Type, Source> = {
  name: "cime.source",
  description:
    "Identifies the checkout: its commit, submodules, edits, untracked files and ignored source files. Use it with `always`.",
  version: 1,
  args: Args,
  value: Source,
  run: ({ except }, { host, dir }) => Effect.map(sourceIn(host, dir, except), (value) => ({ value })),
};
