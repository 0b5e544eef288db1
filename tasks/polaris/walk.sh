# Lists the directories that hold $marker, at most three levels below each argument. For each it prints three fields,
# ended by NULs: its path, its real path, and the head of its file $label. Only builtins run, as there may be thousands.
LC_ALL=C
shopt -s nullglob

walk() {
  local dir=$1 real=$2 depth=$3 line text= below
  if [ -e "$dir/$marker" ]; then
    if [ -f "$dir/$label" ] && [ -r "$dir/$label" ]; then
      while { IFS= read -r line || [ -n "$line" ]; } && [ "$line" != tasks: ] && [ ${#text} -lt 65536 ]; do
        text+=$line$'\n'
      done <"$dir/$label"
    fi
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
