# Runs "$@" into run.log and standard output, and writes run.ending: exit, hang or timeout, the status, and the seconds that it took.
# It is given limit and grace in whole seconds, and marker; a limit of 0 or an empty marker turns that watch off.
# shellcheck disable=SC2154 # The caller sets limit and grace.

# Seconds between TERM and KILL.
patience=30

watch() {
  local marked="" ending=""
  while [ -z "$ending" ]; do
    sleep 0.25
    cat <&3
    if [ -z "$marked" ] && [ -n "$marker" ] && grep -qF -e "$marker" run.log; then marked=$SECONDS; fi
    if [ "$limit" -gt 0 ] && [ "$SECONDS" -gt "$limit" ]; then ending=timeout; fi
    if [ -n "$marked" ] && { [ -n "$ending" ] || [ $((SECONDS - marked)) -gt "$grace" ]; }; then ending=hang; fi
  done
  echo "$ending" >run.stopped
  kill -TERM "$1"
  for ((tick = 0; tick < patience * 4; tick++)); do sleep 0.25; done
  kill -KILL "$1"
}

SECONDS=0
# What is new in the file is copied on, since a pipe to tee would stay open for as long as any stray rank.
: >run.log
exec 3<run.log
"$@" >>run.log 2>&1 3<&- &
program=$!
watch "$program" 2>/dev/null &
watcher=$!
status=0
wait "$program" || status=$?
{ kill -KILL "$watcher" && wait "$watcher"; } 2>/dev/null || :

ending=$(cat run.stopped 2>/dev/null || echo exit)
rm -f run.stopped
[ "$ending" != hang ] || echo "[detector] ended, since it lived on after printing: $marker" >>run.log
cat <&3
echo "$ending $status $SECONDS" >run.ending
