#!/usr/bin/env bash
# run-unit-tests.sh PROGRAM...: runs cmocka programs, JOBS (2) at a time, and shows the output of
# those that fail.
set -euo pipefail

run_one() {
    local began=$SECONDS
    "$QUIETLY" "${1##*/}" timeout --foreground "${TEST_SECONDS:-600}" "$1" </dev/null || return
    echo "ok   ${1##*/} ($((SECONDS - began)) s)"
}
export -f run_one
export QUIETLY=${0%/*}/run-quietly.sh

if ! printf '%s\0' "$@" | xargs -0 -n 1 -P "${JOBS:-2}" bash -c 'run_one "$@"' run_one; then
    echo "Some unit tests failed."
    exit 1
fi
echo "$# unit test programs passed"
