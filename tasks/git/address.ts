// A repository's address as a task kind's argument.
import * as Schema from "effect/Schema";
import { withoutCredentials } from "../../resources/credentials.ts";

/** Arguments reach records and scripts, so an address may hold no password. */
export const Address: Schema.Schema<string> = Schema.NonEmptyString.pipe(
  Schema.filter((url) => withoutCredentials(url) === url, {
    message: () => "Take the user and password out of it, and give them to git's credential helper.",
  }),
);
