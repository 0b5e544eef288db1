// Finds the user's login for a container registry.
import { homedir } from "node:os";
import { join } from "node:path";
import * as Schema from "effect/Schema";
import { readIfThere } from "../../graph/index.ts";

const byHost = <A, I>(value: Schema.Schema<A, I>) => Schema.optional(Schema.Record({ key: Schema.String, value }));

const DockerConfig = Schema.parseJson(
  Schema.Struct({
    auths: byHost(Schema.Struct({ auth: Schema.optional(Schema.String) })),
    credHelpers: byHost(Schema.String),
    credsStore: Schema.optional(Schema.String),
  }),
);

const HelperAnswer = Schema.parseJson(Schema.Struct({ Username: Schema.String, Secret: Schema.String }));

const basic = (login: string): string => `Basic ${Buffer.from(login).toString("base64")}`;

/** What `docker login` or `oras login` saved for a registry. */
async function savedLogin(host: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const path = join(env.DOCKER_CONFIG || join(env.HOME ?? homedir(), ".docker"), "config.json");
  const parsed = Schema.decodeUnknownOption(DockerConfig)(readIfThere(path)?.trim() || "{}");
  if (parsed._tag === "None") throw new Error(`${path} cannot be read. Correct or remove it, and log in again.`);
  const { auths, credHelpers, credsStore } = parsed.value;
  const helper = credHelpers?.[host] ?? credsStore;
  if (helper) {
    const { runProgram } = await import("../platform.ts");
    const options = { input: host, env, signal: AbortSignal.timeout(60_000) };
    const output = await runProgram(`docker-credential-${helper}`, ["get"], options).catch(() => undefined);
    const answer = Schema.decodeUnknownOption(HelperAnswer)(output?.stdout);
    if (answer._tag === "Some") return basic(`${answer.value.Username}:${answer.value.Secret}`);
  }
  const auth = (auths?.[host] ?? auths?.[`https://${host}`])?.auth;
  return auth ? basic(Buffer.from(auth, "base64").toString()) : undefined;
}

/** The Authorization header with which to log in to `registry` at `realm`, if there is one. */
export async function loginFor(registry: URL, realm: URL, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const token = (env.GITHUB_TOKEN || env.GH_TOKEN)?.trim();
  const isGitHub = [registry, realm].every(({ origin }) => origin === "https://ghcr.io");
  return token && isGitHub ? basic(`${env.GITHUB_ACTOR || "token"}:${token}`) : savedLogin(registry.host, env);
}
