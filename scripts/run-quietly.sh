#!/usr/bin/env bash
# run-quietly.sh COMMAND...: shows its output only if it fails, and then in one piece.
output=$("$@" 2>&1) && exit
status=$?
printf '%s\nFAIL %s (exit %d)\n' "$output" "${*:1:3}" "$status"
exit 1
