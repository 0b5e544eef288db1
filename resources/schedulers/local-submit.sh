# The submit command of the local queue, which stands after the functions of runtime.sh. A job is a step whose
# directory is named by its id.

queue=${0%/*}
token='' limit=0 limit_reason='' output='' behind=() locks=() watched=() attempt=''
while [ $# -gt 1 ]; do
  case $1 in
    --token) token=$2 ;;
    --after) behind+=("$queue/$2") ;;
    --time) limit=$2 limit_reason="it ran out of its $2 seconds" ;;
    --output) output=$2 ;;
    *) echo "refused: $1 is not an option" >&2; exit 2 ;;
  esac
  shift 2
done
[ -r "$1" ] || { echo "refused: cannot read $1" >&2; exit 2; }

{ read -r id <"$queue/last"; } 2>/dev/null || id=0
until mkdir "$queue/$((id += 1))" 2>/dev/null; do
  [ -d "$queue/$id" ] || { echo "refused: cannot write in $queue" >&2; exit 1; }
done
replace "$queue/last" "$id"
step=$queue/$id who="job $id" cwd=$PWD log=$queue/$id/log
name=${1##*/}
echo "$token" >"$step/token"

# Batch scripts find their directory through the variable of the scheduler that they were written for.
# shellcheck disable=SC2089 # The text is a script, so its quotes are meant.
printf -v script 'export OMEGA_PIPELINE_JOB_ID=%s SLURM_SUBMIT_DIR=%q PBS_O_WORKDIR=%q\nexec "$BASH" %q >%q 2>&1\n' \
  "$id" "$cwd" "$cwd" "$1" "${output:-${name%.sh}.o$id}"
# shellcheck disable=SC2090
settings=$(declare -p step who cwd log attempt script limit limit_reason behind locks watched)
# shellcheck disable=SC2046
start "$step" "$settings"$'\nset_variables() { :; }' $(compgen -e) && echo "Queued job $id"
