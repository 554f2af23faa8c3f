#!/usr/bin/env bash
# run-quietly.sh NAME COMMAND...: shows the command's output only if it fails, and then in one piece.
output=$("${@:2}" 2>&1) && exit
status=$?
printf '%s\nFAIL %s (exit %d)\n' "$output" "$1" "$status"
exit 1
