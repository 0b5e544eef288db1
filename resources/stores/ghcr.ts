// Deletes a manifest from GHCR, which allows that only through GitHub's packages API.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { Failed } from "../../graph/index.ts";
import { GitHub, githubLayer } from "../github.ts";

/** A version of a package is one manifest, and is named by its digest. */
const PackageVersion = Schema.Struct({ id: Schema.Number, name: Schema.String });

const cure =
  "Deleting from GHCR needs a token with read:packages and delete:packages, or a workflow with `packages: write` whose repository has the package's Admin role.";

const deleteVersion = (repository: string, digest: string): Effect.Effect<void, Failed, GitHub> =>
  Effect.gen(function* () {
    const github = yield* GitHub;
    const [owner, ...name] = repository.split("/");
    // The address does not say whether the owner is an organization or a user.
    for (const owners of ["orgs", "users"]) {
      const path = `/${owners}/${owner}/packages/container/${encodeURIComponent(name.join("/"))}/versions`;
      const versions = (yield* github.pages(path, Schema.Array(PackageVersion))).flat();
      const version = versions.find((each) => each.name === digest);
      if (!version) continue;
      yield* github.delete(`${path}/${version.id}`);
      // GitHub answers 404 both for what is gone and for what the token may not delete.
      if (!(yield* github.get(`${path}/${version.id}`, PackageVersion))) return;
      return yield* new Failed({ reason: "GitHub did not delete it.", code: "404" });
    }
    return yield* new Failed({ reason: `GitHub does not list it in the package ${repository}.`, code: "404" });
  });

/** Deletes the manifest with this digest, and with it all of its tags. */
export async function deleteFromGhcr(repository: string, digest: string, signal: AbortSignal): Promise<void> {
  const deleting = deleteVersion(repository, digest).pipe(Effect.provide(githubLayer), Effect.either);
  const ended = await Effect.runPromise(deleting, { signal });
  if (Either.isRight(ended)) return;
  const { reason, code = "" } = ended.left;
  throw new Error(["403", "404", "no-token"].includes(code) ? `${reason} ${cure}` : reason);
}
