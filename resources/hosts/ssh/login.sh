# Starts a session on a host. $1 is the seconds between signs of life.
# shellcheck disable=SC2016

# A NUL byte on standard error, however long the login or a command takes, tells a slow host from a frozen connection.
(
  trap 'kill %%; exit' TERM PIPE
  while kill -0 $$ && printf '\0'; do
    sleep "$1" >/dev/null &
    wait
  done
) >&2 2>/dev/null </dev/null &

# The login scripts get no input and cannot write among the replies. Their variables, umask and limits pass to a fresh
# bash, which has none of their options, traps, aliases or functions: -p ignores even the exported ones.
"$BASH" -l -c '\set +eux; \trap - HUP INT QUIT PIPE TERM
\exec "$BASH" --norc -p -s <&20 >&21 2>&22 20<&- 21>&- 22>&-' 20<&0 21>&1 22>&2 </dev/null >&2
kill $!
