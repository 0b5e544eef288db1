// The `sandbox` command: runs a command or a shell in a small offline world.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { join } from "node:path";
import { write } from "../../fixtures/sandbox/files.ts";
import { serveGitHub, token } from "../../fixtures/sandbox/github.ts";
import { launcher, Unusable } from "../../fixtures/sandbox/programs.ts";
import { openWorld } from "../../fixtures/sandbox/world.ts";
import { commandLine, quote } from "../../graph/index.ts";
import { sandboxApiVariable } from "../../resources/offline.ts";
import { bundleDir, entryFile } from "../boot/package.ts";

/** The caller's variables that reach the sandbox. Any other might hold a token or lead to a real machine. */
const inherited =
  /^(PATH|USER|LOGNAME|TMPDIR|TZ|LANG|LC_\w+|TERM|COLORTERM|COLUMNS|NO_COLOR|FORCE_COLOR|CI|OMEGA_PIPELINE_(POLL|GRACE|\w+_TIMEOUT))$/;

async function enter(world: string): Promise<void> {
  for (const name of Object.keys(process.env)) if (!inherited.test(name)) delete process.env[name];
  const api = await serveGitHub(join(world, "github"));
  Object.assign(process.env, {
    HOME: join(world, "home"),
    PWD: world,
    PATH: `${join(world, "bin")}:${process.env.PATH}`,
    GH_TOKEN: token,
    // The sandbox's fork is a local directory, so git could time out only because the computer is busy. Give it long.
    OMEGA_PIPELINE_GIT_TIMEOUT: process.env.OMEGA_PIPELINE_GIT_TIMEOUT ?? "60",
    GITHUB_API_URL: api,
    [sandboxApiVariable]: api,
  });
  process.chdir(world);
}

async function runShell(world: string): Promise<void> {
  // The command stays offline even if the shell's PATH has been changed.
  const setPath = `\nPATH=${quote(join(world, "bin"))}:$PATH\n`;
  write(
    join(world, "bin/omega-pipeline"),
    launcher(entryFile).replace("\n", () => setPath),
  );
  console.error("This shell is in the sandbox; exit leaves it. Try: omega-pipeline make report:aurora --pr 2");
  const shell = spawn("bash", { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => shell.kill(signal));
  const [status, signal] = await once(shell, "exit");
  process.exitCode = status ?? 128 + constants.signals[signal as NodeJS.Signals];
}

/** `omega-pipeline sandbox DIR [-- ARGS]`. ARGS run in this very process, so that each signal reaches them, once. */
export async function sandbox(
  dir: string,
  args: readonly string[],
  run: (args: readonly string[]) => Promise<void>,
): Promise<void> {
  let world: string;
  try {
    world = await openWorld(dir, join(bundleDir, "sandbox"));
  } catch (error) {
    const { message } = error as Error;
    console.error(error instanceof Unusable ? message : `Cannot create a sandbox in ${dir}: ${message}`);
    process.exitCode = 2;
    return;
  }
  await enter(world);
  if (args.length === 0) return runShell(world);
  await run(args);
  // Pasted as it is, a command that was just proposed would act on the user's real settings and pull requests.
  if (process.stderr.isTTY) {
    const entering = commandLine(["omega-pipeline", "sandbox", world]);
    console.error(`This ran in the sandbox. Run any command above in the shell that \`${entering}\` opens.`);
  }
}
