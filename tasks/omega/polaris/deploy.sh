# shellcheck disable=SC2154
# Makes $tree a Polaris worktree at $commit, which one of the $urls has, and deploys it for $machine and $compiler.
# The worktree belongs to a bare clone beside it, so that no clone of the user's is written to.
repo=${tree%/*}/polaris.git
# Another command that waited for the same deployment may have had the lock first.
[ -e "$begun" ] || exit 0
trap 'rm -f "$begun"' EXIT
rm -f "$ready"
patient_git init --quiet --bare "$repo"

export GIT_TERMINAL_PROMPT=0
while IFS= read -r url; do
  patient_git -C "$repo" fetch --quiet --no-recurse-submodules -- "$url" "+$commit:refs/pinned/$commit" && break
done <<<"$urls"
git -C "$repo" rev-parse --quiet --verify "refs/pinned/$commit" >/dev/null || {
  echo "Could not fetch the commit. Check that this machine can reach GitHub, and that polaris_fork has it."
  exit 1
}

if ! { [ -e "$tree/.git" ] && git -C "$tree" reset --quiet --hard "$commit"; }; then
  rm -rf "$tree"
  patient_git -C "$repo" worktree add --force --force --detach "$tree" "$commit"
fi
# deploy.py would fetch this one over ssh.
[ -z "$(git -C "$tree" ls-tree HEAD -- jigsaw-python)" ] || check_out "$tree" jigsaw-python

knows() { grep -qi "^mpi_${1//-/_} *[=:]" "$tree/polaris/machines/$machine.cfg"; }
if [ -n "$former" ] && ! knows "$compiler" && knows "$former"; then compiler=$former; fi
# shellcheck disable=SC2016
clean_login 'cd "$1" && ./deploy.py --machine "$2" --compiler "$3"' deploy "$tree" "$machine" "$compiler"
echo "$commit" >"$ready"
