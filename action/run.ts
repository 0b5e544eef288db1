// Turns the action's inputs into a command line, and then becomes the command: signals and the exit status are its own.
import { split } from "shlex";

const command = `${import.meta.dirname}/omega-pipeline.js`;

/** Takes an input out of the environment, and hands it to `use`. */
function input(name: string, cure: string, use: (value: string) => void): void {
  const variable = `INPUT_${name.toUpperCase()}`;
  try {
    use(process.env[variable]?.trim() ?? "");
    delete process.env[variable];
  } catch (error) {
    console.log(`::error::Cannot use the input "${name}" (${(error as Error).message.split("\n")[0]}). ${cure}`);
    process.exit(2);
  }
}

input("args", "Give the command's arguments, quoted as for a shell.", (text) => {
  if (!text) throw new Error("it is empty");
  process.argv = [process.execPath, command, ...split(text.replace(/\\\r?\n/g, ""))];
});
input("if-missing", "Write fail or warn.", (action) => {
  if (!["", "fail", "warn"].includes(action)) throw new Error(`it is ${action}`);
  if (action) process.argv.push("--if-missing", action);
});
input("working-directory", "Name a directory of the workspace.", (dir) => process.chdir(dir || "."));
input("token", "Leave it out.", (token) => Object.assign(process.env, token && { GITHUB_TOKEN: token }));

require(command);
