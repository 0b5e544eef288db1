// The Schema of the manifest, which names the commits and rows that a pull request is tested with.
import * as Schema from "effect/Schema";
import { Commit } from "../../git/refs.ts";

export { Commit };

export const manifestFile = "omega_pr_test.yaml";

/** The `source` of the default baseline. */
export const submoduleSource = "polaris-submodule";

const matching = (pattern: RegExp, what: string) =>
  Schema.String.pipe(Schema.pattern(pattern, { message: () => `must be ${what}` }));

const orNull = <A>(schema: Schema.Schema<A>) => Schema.optionalWith(Schema.NullOr(schema), { default: () => null });

const orEmpty = <A, I>(item: Schema.Schema<A, I>) =>
  Schema.optionalWith(Schema.Array(item).pipe(Schema.maxItems(100)), { default: () => [], nullable: true });

export const PullNumber = Schema.Int.pipe(Schema.between(1, 1e9));
export const BranchName = matching(/^(?!.*\.\.)\w[\w./+@-]{0,199}$/, "a branch name");

/** Safe as part of a path or as an argument. */
const Name = matching(/^\w[\w.+-]{0,63}$/, "a plain name");

export const ExtraMerge = Schema.Struct({
  pull_request: PullNumber,
  commit: Commit,
  sides: Schema.Array(Schema.Literal("test", "baseline")),
});
export type ExtraMerge = typeof ExtraMerge.Type;

export const ManifestRow = Schema.Struct({ machine: Name, compiler: Name, mpi: Name, template: orNull(Schema.String) });
export type ManifestRow = typeof ManifestRow.Type;

/** Decodes `omega_pr_test.yaml`: unknown fields are dropped, and absent optional ones become null or []. */
export const ManifestFile = Schema.Struct({
  schema_version: Schema.Literal(1),
  requester: Schema.String,
  pull_request: PullNumber,
  pr_head: Commit,
  base_branch: BranchName,
  base_head: Commit,
  test_commit: Commit,
  baseline: Schema.Struct({
    commit: Commit,
    source: Schema.String,
    reason: orNull(Schema.String),
    polaris_commit: Commit,
  }),
  polaris_commit: Commit,
  extra_merges: orEmpty(ExtraMerge),
  rows: orEmpty(ManifestRow),
  notes: orNull(Schema.String),
});

/** Present for a pull request of Polaris. No file can have it. */
export const Project = Schema.optional(Schema.Literal("polaris"));

/**
 * What is tested. `requester`, `source`, `reason`, `template` and `notes` are anyone's free text. With `project`, the
 * two heads are Polaris's, `polaris_commit` is their merge, and `test_commit` is the Omega that the merge pins.
 */
export const Manifest = Schema.extend(Schema.typeSchema(ManifestFile), Schema.Struct({ project: Project }));
export type Manifest = typeof Manifest.Type;
