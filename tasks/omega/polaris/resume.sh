# shellcheck disable=SC2154
# Prepares a suite's work directory, which is the current one, for its job to be submitted again.
#
# Polaris marks a step complete before it checks the step's outputs or compares them, and a later job takes a marked step
# for passed. So a marker may stay only if the step agreed with the baseline, or belongs to tasks in `finished` alone.
# A step outside every task's directory is shared, and nothing says which tasks use it.
set -eo pipefail +u # Before bash 4.4, an empty array counts as unset.
root=$(pwd -P)
touch .resumed # A task that is skipped takes no time, so the times of this run mean nothing.

is_within() {
  local path=$1 dir
  shift
  for dir; do [[ $path/ != "$dir"/* ]] || return 0; done
  return 1
}

# A task uses its own directory, those that it links to, and perhaps that of a task which it lies in.
doubted=()
for task in "${unfinished[@]}"; do
  doubted+=("$root/$task")
  for outer in "${finished[@]}"; do
    if is_within "$task" "$outer"; then doubted+=("$root/$outer"); fi
  done
  while IFS= read -r -d '' link; do
    if [ -d "$link" ]; then doubted+=("$(cd -P "$link" && pwd)"); fi
  done < <(find "$root/$task" -type l -print0)
done

find "$root" -name polaris_step_complete.log -print0 | while IFS= read -r -d '' marker; do
  step=${marker%/*}
  [ ! -e "$step/baseline_passed.log" ] || continue
  if is_within "$step" "${doubted[@]}" || ! is_within "${step#"$root"/}" "${finished[@]}"; then rm -- "$marker"; fi
done
