import { Failed } from "./errors.ts";
import type { Json } from "./json.ts";
import { limits } from "./language/pipeline.ts";
import { sh } from "./shell.ts";

/** Shorter values, such as the 1 of a switch, would blot out half a log. */
const shortestSecret = 4;

const secretLines = (secrets: Readonly<Record<string, string>>): string[] =>
  Object.values(secrets).flatMap((secret) => secret.split("\n").filter((line) => line.length >= shortestSecret));

/** The script, with the values of these variables masked in all that it prints. They are named, never spelled. */
export function masking(script: string, secrets: Readonly<Record<string, string>>): string {
  if (secretLines(secrets).length === 0) return script;
  // The filter stops at a last word, since a process left in the background may keep the pipe open.
  return `${sh`{ trap "echo end-of-script-$$" EXIT; (eval ${script}); } 2>&1 | {`}
  secrets=()
  for name in ${Object.keys(secrets).join(" ")}; do
    while IFS= read -r part; do
      [ \${#part} -lt ${shortestSecret} ] || secrets+=("$part")
    done < <(printf '%s\\n' "\${!name}")
  done
  while IFS= read -r line || [ -n "$line" ]; do
    for part in "\${secrets[@]}"; do line=\${line//"$part"/***}; done
    case $line in *"end-of-script-$$") printf %s "\${line%"end-of-script-$$"}"; break ;; esac
    printf '%s\\n' "$line"
  done
}`;
}

/** What a script left in `$VALUE`. Throws a failure unless that is JSON and free of secrets. */
export function parseValue(text: string | null, secrets: Readonly<Record<string, string>>, log: string): Json {
  if (text === null || text.trim() === "") return null;
  const refuse = (reason: string) => new Failed({ reason, log });
  if (text.length > limits.valueBytes) {
    throw refuse(`its value is over ${limits.valueBytes / 2 ** 20} MiB. Write large results to an output file`);
  }
  if (
    secretLines(secrets).some((secret) => text.includes(secret) || text.includes(JSON.stringify(secret).slice(1, -1)))
  ) {
    throw refuse("its value holds a variable from pass-env, and values are stored. Leave the secret out");
  }
  try {
    return JSON.parse(text.trim());
  } catch {
    throw refuse(
      `what it wrote to $VALUE is not JSON: ${text.trim().split("\n")[0]?.slice(0, 60)}. Put text in double quotes`,
    );
  }
}

/** How much of a log's end is searched for its first error. */
export const logWindow: number = 256 * 1024;

const errorLine =
  /\b(error|fatal|failed|exception|panic)\b[:\s]|not found|no such file|permission denied|undefined reference/i;

/** The first line that looks like an error with a few after it, or else the last lines. */
export function firstError(log: string): string | undefined {
  const lines = log
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => line.slice(0, 300));
  const first = lines.findIndex((line) => errorLine.test(line));
  return (first < 0 ? lines.slice(-8) : lines.slice(first, first + 8)).join("\n") || undefined;
}

export function scriptFailure(status: number, log: string, tail: string): Failed {
  const signal = status > 128 && status < 160 ? status - 128 : 0;
  const reason = signal ? `its script was killed by signal ${signal}` : `its script exited with status ${status}`;
  return new Failed({ reason, log, detail: firstError(tail), cutShort: [1, 9, 15].includes(signal) });
}
