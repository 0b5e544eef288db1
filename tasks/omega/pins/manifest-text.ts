// Writes and parses a manifest as YAML.
import * as Either from "effect/Either";
import * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";
import { parse, stringify } from "yaml";
import { messageOf } from "../../../graph/index.ts";
import { type Manifest, ManifestFile, submoduleSource } from "./manifest.ts";

/** Every text is quoted, so that YAML 1.1 and 1.2 read it alike. */
export const formatManifest = (manifest: Manifest): string =>
  stringify(Schema.encodeSync(ManifestFile)(manifest), {
    defaultStringType: "QUOTE_DOUBLE",
    defaultKeyType: "PLAIN",
    doubleQuotedAsJSON: true,
    aliasDuplicateObjects: false,
    lineWidth: 0,
  });

const readYaml = (text: string): Either.Either<unknown, string> =>
  Either.try({
    // A manifest has no fractions, and a short hash such as 1234e56 must not become one.
    try: () =>
      parse(text, {
        logLevel: "error",
        customTags: (tags) => tags.filter((tag) => typeof tag === "string" || !tag.tag.endsWith(":float")),
      }),
    catch: (error) => `its manifest is not YAML (${messageOf(error).split(/:?\n/)[0]})`,
  });

/** The manifest, or what is wrong with the branch that holds this text. */
export const parseManifest = (text: string): Either.Either<Manifest, string> =>
  Either.gen(function* () {
    const data = yield* readYaml(text);
    const version = (data as { schema_version?: unknown } | null)?.schema_version;
    if (typeof version === "number" && version !== 1) {
      return yield* Either.left(`its manifest has schema_version ${version}, and this omega-pipeline reads only 1`);
    }
    const manifest = yield* Either.mapLeft(Schema.decodeUnknownEither(ManifestFile)(data), (error) => {
      const [issue] = ParseResult.ArrayFormatter.formatErrorSync(error);
      return `its manifest is malformed (${issue?.path.join(".") || "the file"}: ${issue?.message.slice(-120)})`;
    });
    if (manifest.baseline.source !== submoduleSource && !manifest.baseline.reason?.trim()) {
      return yield* Either.left("its manifest gives no reason for a baseline that is not Polaris's submodule");
    }
    return manifest;
  });
