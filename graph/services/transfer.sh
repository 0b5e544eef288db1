# The receiving end of a transfer. $dir is the destination, and $stage a new directory in $incoming.
# A function that lands files prints the disk's time from before it checked them. Status 3 means that a file is not
# what was expected, and the output then has each file's hash.
# shellcheck disable=SC2154

export LC_ALL=C
unset TAR_OPTIONS CDPATH GLOBIGNORE
shopt -s nullglob dotglob

# Another transfer may be removing the empty directories above.
make_directory() {
  [ -d "$1" ] || mkdir -p "$1" 2>/dev/null || mkdir -p "$1" 2>/dev/null || mkdir -p "$1"
}

discard() {
  cd / && rm -rf "$stage"
  rmdir "$incoming" "${incoming%/*}" 2>/dev/null
}

# Prints the hash of each file that is named in the file $1, by the command that follows.
hashes() {
  xargs -0 "${@:2}" <"$1" | cut -c 1-65 | tr -d '\\ '
}

# Ends with status 3 unless the files that are named in the file $1 have the hashes $2. OpenSSL goes first, since it
# uses the processor's SHA instructions and many builds of sha256sum do not. It may be missing, or misprint a name.
check() {
  local found sum=(sha256sum)
  [ -s "$1" ] || [ -n "$2" ] || return 0
  [ "$(hashes "$1" openssl dgst -sha256 -r 2>/dev/null)" != "$2" ] || return 0
  hash sha256sum 2>/dev/null || sum=(shasum -a 256)
  found=$(hashes "$1" "${sum[@]}")
  [ "$found" = "$2" ] || { echo "$found" && exit 3; }
}

# Renames all that is in the staged directory $1 into place. It enters only real directories, so it follows no link.
land() {
  local path moving=()
  for path in "$1"/*; do
    if [ -L "$path" ] || [ ! -d "$path" ]; then
      moving+=("$path")
    elif [ -L "$dir/$path" ]; then
      echo "$dir/${path#./} is a link, and nothing is written through one. Remove it, or make it a directory" >&2
      return 1
    elif [ -d "$dir/$path" ] || ! mv "$path" "$dir/$1/" 2>/dev/null; then
      # Another transfer may just have made the directory.
      [ -d "$dir/$path" ] || mkdir "$dir/$path" || return
      land "$path" || return
    fi
    if [ ${#moving[@]} -ge 400 ]; then
      mv -f "${moving[@]}" "$dir/$1/" || return
      moving=()
    fi
  done
  [ ${#moving[@]} -eq 0 ] || mv -f "${moving[@]}" "$dir/$1/"
}

# Takes an archive of files/, with their names and hashes at its end, so that one that is cut short lands nothing.
receive_archive() {
  # A call that is repeated after a dropped connection must not share its directory with the first.
  stage=$stage-$$
  trap discard EXIT
  make_directory "$stage/files" && cd "$stage/files" || exit
  tar -xmf - -C .. --no-same-owner --no-same-permissions && [ -e ../end ] || exit
  check ../names "$(<../hashes)"
  date -r ../end +%s.%N
  land .
}

# Writes the input into the staged file $1, from its mebibyte $2.
receive_piece() {
  local file=$stage/files/$1
  make_directory "${file%/*}" || exit
  local said
  said=$(dd of="$file" bs=1048576 seek="$2" conv=notrunc 2>&1) || { echo "${said%%$'\n'*}" >&2 && exit 1; }
}

# Lands the staged file $1 if it has the hash $2. $3 is +x or -x.
finish_pieces() {
  trap discard EXIT
  cd "$stage/files" && printf './%s\0' "$1" >../names || exit
  check ../names "$2"
  date -r "./$1" +%s.%N
  chmod "$3" "./$1" && land .
}

# Removes what has lain untouched for a day, and prints the names of the rest.
list_stages() {
  for stage in "$incoming"/*; do
    if [ -n "$(find "$stage" -mmin -1440 2>&1 | head -n 1)" ]; then echo "${stage##*/}"; else discard; fi
  done
}
