// The Git service: runs git on this computer, and turns its errors into failures.
import { existsSync } from "node:fs";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import { Failed, messageOf, type Output } from "../graph/index.ts";
import { withoutCredentials } from "./credentials.ts";
import { contention } from "./git-contention.ts";

export interface GitOptions {
  readonly input?: string;
  readonly env?: Readonly<Record<string, string>>;
  /** Overrides the user's configuration for this call. */
  readonly config?: Readonly<Record<string, string>>;
  /** Statuses other than 0 that are answers and not errors. */
  readonly answers?: readonly number[];
}

/** Git on this computer, with the user's configuration and environment. It never prompts. */
export class Git extends Context.Tag("Git")<
  Git,
  { run(dir: string, args: readonly string[], options?: GitOptions): Effect.Effect<Output, Failed> }
>() {}

/** Variables that git sets for its hooks and aliases. If inherited, they would point our git at another repository. */
const repositoryVariables =
  /^GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE|PREFIX)$/;

const environment = (): NodeJS.ProcessEnv => ({
  SSH_ASKPASS: "false",
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !repositoryVariables.test(name))),
  SSH_ASKPASS_REQUIRE: "force",
  GIT_TERMINAL_PROMPT: "0",
  GCM_INTERACTIVE: "never",
  GIT_NO_REPLACE_OBJECTS: "1",
  LC_ALL: "C",
});

async function spawn(dir: string, args: readonly string[], options: GitOptions, signal: AbortSignal): Promise<Output> {
  const { runProgram } = await import("./platform.ts");
  const config = Object.entries(options.config ?? {}).flatMap(([key, value]) => ["-c", `${key}=${value}`]);
  const env = { ...environment(), ...options.env };
  return runProgram("git", [...config, ...args], { cwd: dir, env, input: options.input, signal });
}

function failure(args: readonly string[], stderr: string): Failed {
  if (/spawn git ENOENT/.test(stderr)) return new Failed({ reason: "git is not on PATH. Install git 2.38 or later." });
  const lines = withoutCredentials(stderr)
    .split(/[\r\n]+/)
    .filter((line) => line.trim() !== "" && !line.startsWith("hint:"));
  const cause =
    lines.find((line) => /rejected\](?!.*atomic)/.test(line)) ??
    lines.find((line) => /^(fatal|error|ssh):|denied/.test(line)) ??
    lines[0] ??
    "it was killed";
  return new Failed({
    reason: `git ${args[0]} failed: ${cause.trim().replace(/^(fatal|error): |\.$/g, "")}.`,
    detail: lines.length > 1 ? lines.slice(-10).join("\n") : undefined,
  });
}

const contended = ({ reason, detail }: Failed): boolean => contention.test(`${reason}\n${detail}`);

const run = (dir: string, args: readonly string[], options: GitOptions = {}): Effect.Effect<Output, Failed> =>
  Effect.tryPromise({
    try: (signal) => spawn(dir, args, options, signal),
    catch: (error) => failure(args, existsSync(dir) ? messageOf(error) : `there is no directory ${dir}`),
  }).pipe(
    Effect.filterOrFail(
      ({ status }) => status === 0 || (options.answers ?? []).includes(status),
      ({ stderr }) => failure(args, stderr),
    ),
    Effect.retry({
      while: (error) => args[0] !== "push" && contended(error),
      schedule: Schedule.jittered(Schedule.exponential("100 millis")),
      times: 6,
    }),
  );

export const gitLayer: Layer.Layer<Git> = Layer.succeed(Git, { run });
