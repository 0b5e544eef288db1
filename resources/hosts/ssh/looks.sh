# How a host's files are read, listed and hashed. It needs bash 3.2, and GNU's or BSD's tools.

# Errors are told apart by their English words.
export LC_ALL=C

# Bash reads a small file itself. One that is long, holds a NUL or gives an error is left to `cat`.
read_file() {
  local text
  unset text
  { IFS= read -r -d '' -n 16384 text || [ -z "${text+set}" ] || { printf %s "$text"; return; }; } 2>/dev/null <"$1"
  true <"$1" && cat "$1"
}

# Prints the names of the files so many levels below a directory, given a prefix for them, the depth and the directory.
# Further arguments are the directories above it. One below that goes meanwhile is passed over.
list_files() {
  local prefix=$1 depth=$2 entry above
  shift 2
  shopt -s nullglob dotglob
  true <"$1/." || return
  for entry in "$1"/*; do
    if [ -d "$entry" ]; then
      [ "$depth" -gt 1 ] || continue
      for above; do [ ! "$entry" -ef "$above" ] || continue 2; done
      list_files "$prefix${entry##*/}/" $((depth - 1)) "$entry" "$@" 2>/dev/null || [ ! -d "$entry" ] ||
        list_files "$prefix${entry##*/}/" $((depth - 1)) "$entry" "$@" || return
    elif [ -e "$entry" ]; then
      printf '%s\0' "$prefix${entry##*/}"
    fi
  done
}

# Prints a line for each path: its mode in hex, size, inode and two times, or else an error.
stat_files() {
  local path
  case $OSTYPE in
  darwin* | *bsd*) for path; do stat -L -f '%Xp %z %i %.9Fm %.9Fc' -- "$path" 2>&1 | tail -n 1; done ;;
  *) exec stat -L -c '%f %s %i %.9Y %.9Z' -- "$@" 2>&1 ;;
  esac
}

# Prints four fields for each file that passes `tests`: the path asked about, the path below it, its attributes, and a
# link's text. The first argument is how `find` is to treat links.
walk() {
  local links=$1 top path through
  shift
  case $OSTYPE in
  darwin* | *bsd*) for top; do find "$links" "$top" "${tests[@]}" -print0 | while IFS= read -r -d '' path; do
    through=
    [ "$path" != "$top" ] || [ "$links" = -P ] || through=-L
    printf '%s\0' "$top" "${path#"$top"}" "$(stat $through -f '%Sp %Lp %z %i %.9Fm %.9Fc' "$path")" "$(readlink "$path")"
  done; done ;;
  *) find "$links" "$@" "${tests[@]}" -printf '%H\0%P\0%y %m %s %i %T@ %C@\0%l\0' ;;
  esac
}

# Walks the paths themselves, and then what lies in them and passes the tests in `below`, if there are any.
describe_files() {
  local links=$1 tests=(-maxdepth 0) path
  shift
  # Bash can say why a path is not there, and if none is, no program is needed.
  until [ -e "$1" ] || [ -L "$1" ] || true <"$1"; do
    shift
    [ $# -gt 0 ] || return 0
  done
  walk "$links" "$@"
  # shellcheck disable=SC2154
  tests=(${below[@]+"${below[@]}"})
  [ ${#tests[@]} -gt 0 ] || return 0
  for path; do
    [ -d "$path" ] || continue
    walk "$links" "$@" 2> >(grep -v 'Permission denied$' >&2)
    return
  done
}

hash_file() {
  if hash sha256sum 2>/dev/null; then sha256sum <"$1"; else shasum -a 256 <"$1"; fi
}

# Prints the time, and then a line for each file: its hash, or a dash if it has gone. The first argument says whether
# they are `large`. OpenSSL starts slowly and then is often several times as fast, but may print a name's newline as it is.
hash_files() {
  local size=$1 sum=(sha256sum) all path
  shift
  echo "${EPOCHREALTIME:-$(date +%s.%N)}"
  hash sha256sum 2>/dev/null || sum=(shasum -a 256)
  if { [[ $size = large && $* != *$'\n'* ]] && all=$(exec openssl dgst -sha256 -r "$@" 2>/dev/null); } ||
    all=$(exec "${sum[@]}" -- "$@" 2>/dev/null); then
    printf '%s\n' "$all"
    return
  fi
  for path; do if [ -e "$path" ]; then "${sum[@]}" <"$path" || return; else echo -; fi; done
}
