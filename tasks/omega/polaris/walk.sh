# shellcheck disable=SC2154
# Lists the directories that hold $marker, at most three levels below each argument. For each it prints three fields,
# ended by NULs: its path, its real path, and the head of its file $label. Only builtins run, as there may be thousands.
LC_ALL=C
shopt -s nullglob

for root in "$@"; do
  cd -P "$root" 2>/dev/null || continue
  level=(./)
  for depth in 0 1 2 3; do
    below=()
    for dir in "${level[@]}"; do
      dir=${dir%/}
      if [[ -L $dir ]]; then
        continue
      elif [[ -e $dir/$marker ]]; then
        printf '%s\0' "$root${dir#.}" "$PWD${dir#.}"
        if [[ -f $dir/$label && -r $dir/$label ]]; then
          # Long lists of tasks and packages follow the entries that matter.
          for _ in 1 2 3 4 5 6 7 8; do
            IFS= read -r -d '' -n 4096 piece
            printf %s "$piece"
            [[ $piece && $piece != *$'\ntasks:'* ]] || break
          done <"$dir/$label"
        fi
        printf '\0'
      elif ((depth < 3)); then
        below+=("$dir"/*/)
      fi
    done
    level=("${below[@]}")
  done
done
