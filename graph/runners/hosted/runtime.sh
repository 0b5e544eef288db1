# What the engine does on a host. It needs bash 3.2 and the common subset of GNU and BSD tools.
#
# A step is a directory. Its program (some of these functions, its settings and a call of `supervise`) is written first.
# Then come `owner` (node, process, its start time, a description), `beat` (rewritten every second), `script`, `waiting`
# (while it waits, for what), `stop` (a request to end, with the reason) and at last `exit`.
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

# Prints `absent`, `running` and what it waits for, `exit` with its status and any reason for a stop, or `lost`.
probe() {
  local status note=
  if [ ! -e "$1/owner" ]; then
    echo absent
  elif is_alive "$1"; then
    { read -r note <"$1/waiting"; } 2>/dev/null
    echo "running $note"
  elif { read -r status <"$1/exit"; } 2>/dev/null; then
    { read -r note <"$1/stop"; } 2>/dev/null
    echo "exit $status $note"
  else
    # Should it only have been stalled, it must not go on beside its successor.
    create_once "$1/stop" "it was taken for dead" 2>/dev/null
    echo lost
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

# Takes one of the places of a lock, given their number. The second place is LOCK@2.
take_place() {
  local place
  try_lock "$1" "$step" && return
  for ((place = 2; place <= $2; place++)); do
    try_lock "$1@$place" "$step" && return
  done
  return 1
}

# Gives up the places that the step has in these locks.
unlock() {
  local lock place
  for lock; do
    for place in "$lock" "$lock"@*; do
      if [ -L "$place" ] && [ "$(readlink "$place")" = "$step" ]; then rm -f "$place"; fi
    done
  done
}

# Gives up each lock whose file now has its text. `endings` lists a lock, a file and a text for each that is left.
unlock_early() {
  set -- ${endings[@]+"${endings[@]}"}
  endings=()
  while [ $# -gt 0 ]; do
    if grep -qsF -- "$3" "$2"; then unlock "$1"; else endings+=("$1" "$2" "$3"); fi
    shift 3
  done
}

# Prints `taken` if this file has become the only lease in its directory. A lease lapses so many seconds after it was
# last touched. Each holder's has a name of its own, so that removing a lapsed one cannot hit its successor.
take_lease() {
  local lease
  mkdir -p "${1%/*}" || return
  for lease in "${1%/*}"/*.lease; do
    if [ "$lease" = "$1" ] || [ ! -e "$lease" ]; then continue; fi
    { [ "$(age_of "$lease")" -ge "$2" ]; } 2>/dev/null || return 0
    rm -f "$lease"
  done
  echo >"$1" || return
  set -- "$1" "${1%/*}"/*.lease
  if [ $# = 2 ]; then echo taken; else rm -f "$1"; fi
}

# Starts a step in a process group of its own, with the named variables and no others. They travel through a pipe, so
# that no secret is written down or shown among a process's arguments. A dropped connection can cut them short, so a
# last line says that they are all there. The step holds our output open until it has an owner.
launch() {
  local step=$1 program=$1/program.$HOSTNAME.$$.$RANDOM name
  [ -d "$step" ] || mkdir -p "$step" || return
  {
    declare -f create_once replace birth_of age_of is_alive try_lock take_place unlock unlock_early keep_watch waits_for list_changed note_steady finish supervise
    printf '%s\nsupervise\n' "$2"
  } >"$program" || return
  shift 2
  set -m
  {
    for name in PATH "$@"; do
      [ -z "${!name+set}" ] || printf 'export %s=%q\n' "$name" "${!name}"
    done
    echo has_variables=yes
  } | {
    trap '' HUP
    exec -c "$BASH" --norc "$program" 2>&1
  } &
  set +m
}

# Returns once a step has an owner. Starting it twice does no harm: only one process can become that.
start() {
  local trouble
  [ ! -e "$1/owner" ] || return 0
  # Disowned, or bash would report a quick end in the midst of the caller's output.
  IFS= read -r -d '' trouble < <(exec 2>&1; launch "$@" && disown)
  [ -e "$1/owner" ] || { printf '%s\n' "the script did not start: ${trouble%$'\n'}" >&2; return 1; }
}

# Runs a step from a batch job, and ends when it does. The scheduler's signals, such as a warning that time is nearly
# up, go on to the step's script.
run_in_job() {
  local signal supervisor status=1
  export job_process=$$
  launch "$@" job_process
  supervisor=$!
  [ "${is_late-}" != 1 ] || : >"$1/late"
  for signal in TERM USR1 USR2 URG XCPU INT; do
    # shellcheck disable=SC2064
    trap "pass_on $signal" $signal
  done
  while kill -0 $supervisor && [ ! -e "$1/exit" ]; do wait $supervisor; done 2>/dev/null
  trap 'signalled=1' TERM USR1 USR2 URG XCPU INT
  read -r status <"$1/exit"
  return "$status"
}

# Runs the functions member_0 to member_N of a pack, given their count and how many may run at once. After a signal from
# the scheduler it starts no more. `late` marks a step that had less than the job's whole time.
run_pack() {
  local count=$1 lanes=$(($2 > 1 ? $2 : 1)) lane next signal signalled='' runners=()
  for ((lane = 0; lane < lanes && lane < count; lane++)); do
    for ((next = lane; next < count; next += lanes)); do
      is_late=$((next >= lanes)) && "member_$next"
      [ -z "$signalled" ] || break
    done &
    runners+=($!)
  done
  for signal in TERM USR1 USR2 URG XCPU; do
    # shellcheck disable=SC2064
    trap "kill -$signal ${runners[*]} 2>/dev/null" $signal
  done
  for lane in "${runners[@]}"; do
    while kill -0 "$lane"; do wait "$lane"; done 2>/dev/null
  done
  return 0
}

# Has this shell sent SIGUSR1 so many seconds after its start, for a scheduler that gives no warning itself.
warn_after() {
  trap : USR1
  (
    while [ $SECONDS -lt "$1" ] && kill -0 $$; do sleep 1; done
    [ $SECONDS -lt "$1" ] || kill -USR1 $$
  ) >/dev/null 2>&1 &
}

pass_on() {
  local pid
  signalled=1
  [ -e "$step/exit" ] || : >"$step/signalled"
  if { read -r pid <"$step/pid"; } 2>/dev/null; then kill -"$1" "$pid"; elif [ "$1" = TERM ]; then exit 143; fi
}

# The heartbeat. It also ends the step when asked, when its time is up, or when its supervisor is gone.
keep_watch() {
  local started='' has_slept='' birth
  trap '' TERM USR1 USR2 XCPU
  while birth_of $$ && [ "$birth" = "$born" ] && kill -0 $$ && kill -0 "${job_process:-$$}"; do
    [ -z "$has_slept" ] || echo >"$step/beat"
    [ -n "$started" ] || [ ! -e "$step/script" ] || started=$SECONDS
    [ -z "$started" ] || unlock_early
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
    has_slept=yes
  done
  kill -KILL 0
}

waits_for() {
  [ ! -e "$step/stop" ] || finish 143
  [ "$1" = "$awaited" ] || replace "$step/waiting" "$1"
  awaited=$1
  if [ $SECONDS -lt 30 ]; then sleep 0.05; else sleep 1; fi
}

# Lists the files of each watched directory that has changed since the attempt was opened, after the directory itself.
list_changed() {
  local dir
  set -- ${watched[@]+"${watched[@]}"}
  while [ $# -gt 0 ]; do
    [ ! -d "$1" ] || find -L "$1" -maxdepth "$2" \( -name .git -o -name .omega-pipeline \) -prune -o \
      -type d -newer "$attempt.json" -print0 | while IFS= read -r -d '' dir; do
      printf '%s\0' "$dir"
      find -L "$dir" -maxdepth 1 -type f -print0
      printf '\0'
    done >>"${step%/*}/listed"
    shift 2
  done
}

# Notes that no input has been written since the attempt was opened, so that a later touch need not void the result.
note_steady() {
  local written
  [ ${#inputs[@]} -gt 0 ] && written=$(cd "$cwd" && find -L "${inputs[@]}" ! -type d -cnewer "$attempt.json") || return 0
  [ -n "$written" ] || : >"$step/steady"
}

finish() {
  unlock ${locks[@]+"${locks[@]}"}
  replace "$step/exit" "$1"
  kill -KILL 0
}

# Its settings are those of `stepProgram` in runtime.ts.
supervise() {
  local born birth lock taken=0 other holder who_holds awaited='' has_variables='' variables status
  IFS= read -r -d '' variables
  eval "$variables"
  [ "$has_variables" = yes ] || exit 1
  birth_of $$
  born=$birth
  echo >"$step/beat"
  create_once "$step/owner" "$HOSTNAME $$ $born $who" || exit 0
  exec </dev/null >/dev/null 2>&1
  [ ! -e "$attempt.end" ] || finish 143
  trap ': >"$step/signalled"' TERM USR1 USR2 XCPU
  keep_watch &
  export -n job_process
  for other in ${behind[@]+"${behind[@]}"}; do
    while is_alive "$other"; do waits_for "job ${other##*/}"; done
  done
  for lock in ${locks[@]+"${locks[@]}"}; do
    mkdir -p "${lock%/*}"
    until take_place "$lock" "${places[taken]}"; do
      { read -r _ _ _ who_holds <"$holder/owner"; } 2>/dev/null
      waits_for "a lock that ${who_holds:-another target} holds"
    done
    taken=$((taken + 1))
  done
  [ ! -e "$step/stop" ] || finish 143
  [ -z "$awaited" ] || rm -f "$step/waiting"
  list_changed
  printf %s "$script" >"$step/script" || finish 1
  (cd "$cwd" && set_variables && exec "$BASH" --norc -e -o pipefail "$step/script") >>"$log" 2>&1
  status=$?
  list_changed
  note_steady
  finish $status
}

# Opens an attempt unless another command has, and prints it, followed by `alone` if its target has no other. The arguments
# are what the names of the attempt's files begin with, the record to give up, the entry under `open`, the subscriber's
# file, and the attempt itself.
open_attempt() {
  if [ ! -e "$1.json" ] && [ ! -e "$1.end" ]; then
    mkdir -p "$1" "${3%/*}" || return
    [ ! -e "$2" ] || rm -f "$2"
    create_once "$1.json" "$5"
  fi
  join_attempt "$1" "$3" "$4" || return
  { IFS= read -r line <"$1.end" || IFS= read -r line <"$1.json" || IFS= read -r line <"$1.end"; } 2>/dev/null &&
    set -- "$3" "${3%/*}"/* || return
  [ "$*" != "$1 $1" ] || line+=$'\nalone'
  printf '%s\n' "$line"
}

join_attempt() {
  [ -e "$1.end" ] || {
    { [ -e "$2" ] || ln "$1.json" "$2" || { mkdir -p "${2%/*}" && ln "$1.json" "$2"; } || [ -e "$2" ]; } 2>/dev/null && : >"$3"
  } || [ -e "$1.end" ]
}

# Takes an attempt that has a verdict off the list of open ones, and removes the further paths that are given.
close_attempt() {
  [ -e "$1.end" ] || return
  rm -rf "$1.json" "${@:2}" 2>/dev/null
  rmdir "${2%/*}" 2>/dev/null
  return 0
}

# Whether a directory holds anything but the stamp of this name, or a part of one.
holds_others() {
  local entry
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    case $entry in "$1/$2"*) continue ;; esac
    if [ -e "$entry" ] || [ -L "$entry" ]; then return 0; fi
  done
  return 1
}

# Prints a directory's stamp, after trying to give it this one; `foreign` if it has none and holds other files.
claim() {
  if [ ! -e "$1/$2" ]; then
    mkdir -p "$1" || return
    if holds_others "$1" "$2" && [ ! -e "$1/$2" ]; then echo foreign; return; fi
    create_once "$1/$2" "$3"
  fi
  cat "$1/$2"
}

# The same for a directory that was set aside at $3, which comes back if its place is free. Its stamp is touched, so
# that whoever was reading there can tell that it had gone.
take_back() {
  if [ ! -e "$1/$2" ] && [ -e "$3/$2" ]; then
    if holds_others "$1" "$2"; then echo foreign; return; fi
    { [ ! -d "$1" ] || rmdir "$1"; } && mv "$3" "${1%/*}/" && touch "$1/$2" || return
    rmdir "${3%/*}" "${3%/*/*}" 2>/dev/null
  fi
  [ ! -e "$1/$2" ] || cat "$1/$2"
}

# Moves a directory into another if its stamp still begins with this line. A second mover finds the place taken.
set_aside() {
  local line
  { read -r line <"$1/$2"; } 2>/dev/null && [ "$line" = "$3" ] || return 0
  mkdir -p "$4" && mv "$1" "$4/" || [ -e "$4/${1##*/}" ]
}
