# What the engine does on a host. It needs bash 3.2 and the common subset of GNU and BSD tools.
#
# A step is a directory. `run.sh` (this file, the step's settings and a call of `supervise`) and `script` are written
# first. Then come `owner` (node, process, its start time, a description), `beat` (rewritten every second), `log`,
# `waiting` (while it waits, for what), `stop` (a request to end, with the reason) and at last `exit`.
# shellcheck disable=SC2154

# Creates a file, whole, unless it exists.
create_once() {
  local temporary="$1.$HOSTNAME.$$.$RANDOM.tmp" created=0
  printf '%s\n' "$2" >"$temporary" || return
  ln "$temporary" "$1" 2>/dev/null || created=1
  rm -f "$temporary"
  return $created
}

replace() {
  local temporary="$1.$HOSTNAME.$$.$RANDOM.tmp"
  printf '%s\n' "$2" >"$temporary" && mv -f "$temporary" "$1"
}

# Sets `birth` to when a process started, which tells it from a later one with its id.
birth_of() {
  local line
  birth=-
  { read -r line <"/proc/$1/stat"; } 2>/dev/null || return 0
  # shellcheck disable=SC2086
  set -- ${line##*) }
  [ "$1" = Z ] || birth=${20}
}

# Seconds since a file was written, by the clock of the disk that holds it: nodes' clocks differ.
age_of() {
  local now=${1%/*}/now
  [ -r "$1" ] && : <"$1" && echo >"$now" || return
  echo $(($(date -r "$now" +%s) - $(date -r "$1" +%s)))
}

# Whether the owner of a step, or of a lock, is at work. A process id means something only on its own node.
is_alive() {
  local node pid born age birth
  [ ! -e "$1/exit" ] && { read -r node pid born _ <"$1/owner"; } 2>/dev/null || return 1
  if [ "$node" = "$HOSTNAME" ] && [ "$born" != - ]; then
    birth_of "$pid"
    [ "$birth" = "$born" ]
    return
  fi
  [ "$node" != "$HOSTNAME" ] || kill -0 "$pid" 2>/dev/null || return 1
  [ -e "$1/beat" ] || return 1
  age=$(age_of "$1/beat") || return 0
  [ "$age" -lt 120 ]
}

# Prints `absent`, `running` and what it waits for, `exit` with status, age and any reason for a stop, or `lost` and age.
probe() {
  local status note=
  if [ ! -e "$1/owner" ]; then
    echo absent
  elif is_alive "$1"; then
    { read -r note <"$1/waiting"; } 2>/dev/null
    echo "running $note"
  elif { read -r status <"$1/exit"; } 2>/dev/null; then
    { read -r note <"$1/stop"; } 2>/dev/null
    echo "exit $status $(age_of "$1/exit") $note"
  else
    # Should it only have been stalled, it must not go on beside its successor.
    create_once "$1/stop" "it was taken for dead" 2>/dev/null
    echo "lost $(age_of "$1/beat")"
  fi
}

# Takes a lock for a step, or fails and sets `holder`. Of several who find a holder dead, only the one who takes a
# second lock may replace it.
try_lock() {
  local dead
  ln -sn "$2" "$1" 2>/dev/null && return
  holder=$(readlink "$1") || return
  dead=$holder
  ! is_alive "$dead" && try_lock "$1~" "$2" || return
  if [ "$(readlink "$1")" = "$dead" ] && ! is_alive "$dead"; then
    rm -f "$1"
    rm -f "$1~"
    ln -sn "$2" "$1" 2>/dev/null
  else
    rm -f "$1~"
    return 1
  fi
}

# Starts a step in a process group of its own, with the named variables and no others. They travel through a pipe, so
# that no secret is written down or shown among a process's arguments. A dropped connection can cut them short, so a
# last line says that they are all there.
launch() {
  local step=$1 name
  shift
  set -m
  {
    for name; do
      [ -z "${!name+set}" ] || printf 'export %s=%q\n' "$name" "${!name}"
    done
    echo has_variables=yes
  } | env -i PATH="$PATH" nohup "$BASH" --norc "$step/run.sh" >/dev/null 2>>"$step/trouble" &
  set +m
}

# Returns once a step has an owner. Starting it twice does no harm: only one process can become that.
start() {
  local tries=0
  # Disowned, or bash would report a quick end in the midst of the caller's output.
  [ -e "$1/owner" ] || { launch "$@"; disown || true; } >/dev/null 2>&1
  until [ -e "$1/owner" ]; do
    [ $((tries += 1)) -lt 1000 ] || { cat "$1/trouble" >&2; echo "the script did not start" >&2; return 1; }
    sleep 0.01
  done
}

# Runs a step from a batch job, and ends when it does.
run_in_job() {
  export job_process=$$
  launch "$@" job_process
  wait $!
  local status=1
  read -r status <"$1/exit"
  return "$status"
}

# The heartbeat. It also ends the step when asked, when its time is up, or when its supervisor is gone.
keep_watch() {
  local started='' birth
  trap '' TERM
  while birth_of $$ && [ "$birth" = "$born" ] && kill -0 $$ && kill -0 "${job_process:-$$}"; do
    echo >"$step/beat"
    [ -n "$started" ] || [ ! -e "$step/log" ] || started=$SECONDS
    if [ -n "$started" ] && [ "$limit" -gt 0 ] && [ $((SECONDS - started)) -ge "$limit" ]; then
      create_once "$step/stop" "$limit_reason"
    fi
    if [ -e "$step/stop" ]; then
      kill -TERM 0
      sleep 5
      replace "$step/exit" 137
      break
    fi
    sleep 1
  done
  kill -KILL 0
}

waits_for() {
  [ ! -e "$step/stop" ] || finish 143
  [ "$1" = "$awaited" ] || replace "$step/waiting" "$1"
  awaited=$1
  if [ $SECONDS -lt 30 ]; then sleep 0.05; else sleep 1; fi
}

finish() {
  local lock
  for lock in ${locks[@]+"${locks[@]}"}; do
    [ "$(readlink "$lock")" != "$step" ] || rm -f "$lock"
  done
  replace "$step/exit" "$1"
  kill -KILL 0
}

# Settings: step, who, cwd, limit (seconds, or 0), limit_reason, and the arrays locks and behind.
supervise() {
  local born birth lock other holder who_holds awaited='' has_variables=''
  eval "$(cat)"
  [ "$has_variables" = yes ] || exit 1
  exec </dev/null
  birth_of $$
  born=$birth
  echo >"$step/beat"
  create_once "$step/owner" "$HOSTNAME $$ $born $who" || exit 0
  trap : TERM
  keep_watch &
  export -n job_process
  for other in ${behind[@]+"${behind[@]}"}; do
    while is_alive "$other"; do waits_for "job ${other##*/}"; done
  done
  for lock in ${locks[@]+"${locks[@]}"}; do
    mkdir -p "${lock%/*}"
    until try_lock "$lock" "$step"; do
      { read -r _ _ _ who_holds <"$holder/owner"; } 2>/dev/null
      waits_for "a lock that ${who_holds:-another target} holds"
    done
  done
  [ ! -e "$step/stop" ] || finish 143
  [ -z "$awaited" ] || rm -f "$step/waiting"
  (cd "$cwd" && set_variables && exec "$BASH" --norc -e -o pipefail "$step/script") >>"$step/log" 2>&1
  finish $?
}

# Prints the first line of a directory's stamp, after trying to give it this one; `foreign` if it holds other files.
claim() {
  local dir=$1 stamp=$1/$2 entry line
  if [ ! -e "$stamp" ]; then
    mkdir -p "$dir" || return
    for entry in "$dir"/* "$dir"/.[!.]* "$dir"/..?*; do
      case $entry in "$stamp"*) continue ;; esac
      if [ -e "$entry" ] || [ -L "$entry" ]; then
        [ -e "$stamp" ] || { echo foreign; return; }
      fi
    done
    create_once "$stamp" "$3"
  fi
  read -r line <"$stamp" && printf '%s\n' "$line"
}

# Moves a directory into another if its stamp still begins with this line. A second mover finds the place taken.
set_aside() {
  local line
  { read -r line <"$1/$2"; } 2>/dev/null && [ "$line" = "$3" ] || return 0
  mkdir -p "$4" && mv "$1" "$4/" || [ -e "$4/${1##*/}" ]
}
