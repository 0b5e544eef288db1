# Lists the directories that hold $marker, at most three levels below each argument. For each it prints three fields,
# ended by NULs: its path, its real path, and the head of its file $label. Only builtins run, as there may be thousands.
LC_ALL=C
shopt -s nullglob

walk() {
  local dir=$1 real=$2 depth=$3 piece= text= below
  if [ -e "$dir/$marker" ]; then
    # The entries that matter come first, and a list of tasks and packages after them.
    [ -f "$dir/$label" ] && while IFS= read -r -d '' -n 1024 piece || [ -n "$piece" ]; do
      text+=$piece
      [[ $text != *$'\ntasks:'* && ${#text} -lt 65536 ]] || break
    done 2>/dev/null <"$dir/$label"
    printf '%s\0' "$dir" "$real" "$text"
  elif [ "$depth" -lt 3 ]; then
    for below in "$dir"/*/; do
      below=${below%/}
      [ -L "$below" ] || walk "$below" "$real/${below##*/}" $((depth + 1))
    done
  fi
}

for root in "$@"; do
  if cd -P "$root" 2>/dev/null; then walk "$root" "$PWD" 0; fi
done
