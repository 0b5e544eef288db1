# Functions that check out submodules. Many projects give theirs as git@github.com: addresses, but a detached script has
# no ssh agent, so those are read over https.

over_https() {
  case $1 in
    git@github.com:*) echo "https://github.com/${1#*:}" ;;
    ssh://git@github.com/*) echo "https://${1#*@}" ;;
    *) echo "$1" ;;
  esac
}

# Prints submodule.NAME.url=URL for each submodule that the commit $2 of the repository $1 declares.
submodule_urls() {
  local entry url base
  while IFS= read -r -d '' entry; do
    url=${entry#*$'\n'}
    if [[ $url == ../* ]]; then
      base=$(over_https "$(git -C "$1" config remote.origin.url)")
      while [[ $url == ../* ]]; do url=${url#../} base=${base%/*}; done
      url=$base/$url
    fi
    entry=${entry%%$'\n'*}
    [[ $entry == *=* || $url == ./* || $url == *$'\n'* ]] || echo "$entry=$(over_https "$url")"
  done < <(git -C "$1" config -z --blob "$2:.gitmodules" --get-regexp '^submodule\..*\.url$' 2>/dev/null)
}

# Checks out the submodules of the tree $1 that lie at or below the other arguments, and theirs in turn.
# The addresses are given on the command line, since the clone's settings are shared by all of its worktrees and keep
# the first address that any of them had.
check_out() {
  local dir=$1 urls=() line inner
  shift
  while IFS= read -r line; do urls+=(-c "$line"); done < <(submodule_urls "$dir" HEAD)
  patient_git -C "$dir" submodule init -- "$@" &&
    git -C "$dir" ${urls[@]+"${urls[@]}"} submodule update --force -- "$@" </dev/null &&
    inner=$(git -C "$dir" submodule --quiet foreach '[ ! -f .gitmodules ] || pwd') || return
  while IFS= read -r line; do
    [ -z "$line" ] || check_out "$line" . || return
  done <<<"$inner"
}
