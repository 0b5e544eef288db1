// Recognises, and retries in bash, a git command that failed because another was writing the same clone.
import { sh } from "../graph/index.ts";

/**
 * What git says when another command is writing the same clone: a ref or the configuration is locked, or a worktree is
 * half added, which fails even a fetch. Git waits for none of these. Bash reads this expression too.
 */
export const contention: RegExp =
  /cannot lock ref|incorrect old value provided|could not lock config|\.lock': File exists|(bad object|failed to read) .*worktrees[/]/;

/** Bash that defines `patient_git`: git, tried again while its clone is contended, and after no other failure. */
export const patientGit: string = `patient_git() {
  local said tries=0 contention=${sh`${contention.source}`}
  until { said=$(LC_ALL=C git "$@" 2>&1 >&3 3>&- </dev/null); } 3>&1; do
    [[ $said =~ $contention ]] && [ $((tries += 1)) -lt 20 ] || { printf '%s\\n' "$said" >&2; return 1; }
    sleep "0.$((RANDOM % 9 + 1))"
  done
}
`;
