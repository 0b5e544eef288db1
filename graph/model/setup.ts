// Bash that runs a target's `setup` in the login environment of its host.

import { quote } from "./shell.ts";

/** A login's own, or bash's, which must not pass from one shell to another. */
const unshared = ["PWD", "OLDPWD", "SHLVL", "_", "SHELLOPTS", "BASHOPTS"];

const complaint = "error: setup failed with status";

/** A word that means this text and takes one line, so that bash's messages keep the line numbers of what follows. */
const onOneLine = (text: string): string => `$'${text.replace(/[\\']/g, "\\$&").replaceAll("\n", "\\n")}'`;

/**
 * Bash to put before a script. It takes the variables and functions of a login shell, except for the variables named in
 * `kept`, and then runs `setup`. They come through a pipe, so none is written down, and the profile's options, traps
 * and directory stay behind. A `setup` that fails or exits ends the script with a failure.
 */
export function afterSetup(setup: string, kept: readonly string[]): string {
  const describing = `\\set +eux; for __name in $(compgen -e); do
    case $__name in (${[...unshared, ...kept].join(" | ")}) ;; (*) builtin printf 'export %s=%q\\n' "$__name" "\${!__name}" ;; esac
  done >&20; builtin declare -f >&20; builtin echo __has_login=yes >&20`;
  const preparing = `__is_set_up= __has_login= __dir=$PWD
trap '__status=$?; [ -n "$__is_set_up" ] || { echo "${complaint} $__status" >&2; exit $((__status ? __status : 1)); }' EXIT
set +e; shopt -s extglob
eval "$("$BASH" -l -c ${quote(describing)} 20>&1 </dev/null >/dev/null 2>&1)" 2>/dev/null
shopt -u extglob; set -e -o pipefail
[ -n "$__has_login" ] || { echo "error: the login profile ends the shell, or replaces it with another" >&2; exit 1; }`;
  return `eval ${onOneLine(preparing)}; eval ${onOneLine(setup)}; builtin cd "$__dir"; __is_set_up=yes; `;
}

/** The status with which `setup` failed, if a script's output says that it did. */
export const setupStatusIn = (output: string): string | undefined =>
  new RegExp(`${complaint} (\\d+)$`, "m").exec(output)?.[1];

export const withoutSetupStatus = (output: string): string => output.replace(new RegExp(`${complaint} \\d+$`, "m"), "");
