# shellcheck disable=SC2154
# Makes $tree a worktree of $repo at $commit, which $url has, and checks out the $submodules, given one on each line.
# If $all is set, it goes on to check out every other submodule.
# The engine's lock keeps our other commands out, and $tree.lock keeps Polaris's own utility out.
marked() { [ "$(cat "$tree.$1" 2>/dev/null)" = "$commit" ] && [ -e "$tree/.git" ]; }
# The utility's cleanup leaves .all-submodules behind, so the mark counts only if the tree has not been made again since.
has_all() { marked all-submodules && [ ! "$tree.ready" -nt "$tree.all-submodules" ]; }
ready() { marked ready && { [ -z "$all" ] || has_all; }; }
add_submodules() {
  check_out "$tree" "$@" ||
    refuse "Could not check out the submodules of $tree. See with \`omega-pipeline doctor\` whether this machine can read them, and check the addresses in its .gitmodules."
}
finish() {
  if [ -n "$all" ]; then
    add_submodules .
    echo "$commit" >"$tree.all-submodules"
  fi
  exit 0
}

# The utility's lock is a directory and ours is a file, and either excludes the other. So a file can only have been
# left by a killed run of ours.
mkdir -p "${tree%/*}"
if [ -f "$tree.lock" ]; then rm "$tree.lock"; fi
until (set -o noclobber && echo omega-pipeline >"$tree.lock") 2>/dev/null; do
  if ready; then exit 0; fi
  [ -w "${tree%/*}" ] || refuse "Cannot write in ${tree%/*}. Correct its permissions, or work_base."
  [ "$SECONDS" -lt 3600 ] || refuse "$tree.lock has been held for an hour. If no setup is running, remove it."
  [ -n "${told-}" ] || echo "Waiting for $tree.lock, which Polaris's utility holds."
  told=yes
  sleep 1
done
trap 'rm -f "$tree.lock"' EXIT
if ready; then exit 0; fi
export GIT_TERMINAL_PROMPT=0
if marked ready; then finish; fi
rm -f "$tree.ready" "$tree.all-submodules"

git_dir=$(cd "$repo" && cd "$(git rev-parse --git-common-dir || echo /dev/null)" && pwd) ||
  refuse "omega_repo, $repo, is not a git repository. Clone E3SM-Project/Omega there."
same_disk "$git_dir" "${tree%/*}" ||
  refuse "omega_repo, $repo, is on another file system than work_base, and would fill it with submodules. Clone Omega beside work_base."

# Fetching a hash moves none of the user's refs.
git -C "$repo" rev-list --quiet --objects "$commit" --not --all 2>/dev/null ||
  patient_git -C "$repo" fetch --quiet --no-recurse-submodules -- "$url" "$commit" ||
  refuse "Could not fetch Omega ${commit:0:10} from $url. Check that this machine can reach it."

if ! { [ -e "$tree/.git" ] && git -C "$tree" reset --quiet --hard "$commit"; }; then
  rm -rf "$tree"
  # Forced twice, git takes over the entry of a tree that was purged, or killed while it was being added.
  patient_git -C "$repo" worktree add --force --force --detach "$tree" "$commit"
fi
paths=()
while IFS= read -r path; do
  if [ -n "$(git -C "$tree" ls-tree HEAD -- "$path")" ]; then paths+=("$path"); fi
done <<<"$submodules"
[ ${#paths[@]} = 0 ] || add_submodules "${paths[@]}"
echo "$commit" >"$tree.ready"
finish
