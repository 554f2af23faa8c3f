#!/usr/bin/env bash
# Runs end-to-end test files, JOBS (2) at a time: all of them, or those named, as `resume`,
# `test_resume.sh` or a path. For one test: tests/e2e/test_resume.sh test_name
set -uo pipefail

here=$(dirname "$0")
files=()
for name in "$@"; do
    for file in "$here/test_$name.sh" "$here/$name.sh" "$here/$name" "$name" ""; do
        [[ -f $file ]] && break
    done
    if [[ -z $file ]]; then
        echo "run.sh: there is no test file $name in $here" >&2
        exit 2
    fi
    files+=("$file")
done
(($#)) || files=("$here"/test_*.sh)

results=$(mktemp -d) || exit
trap 'rm -rf "$results"' EXIT
trap 'jobs -p | xargs -r kill; wait; exit 130' INT TERM HUP

declare -A result_of=() file_of=()

# Waits for one file. A file that breaks outside its tests, or runs none, counts as a failure.
collect() {
    local pid status
    while sleep 0.05; do
        for pid in "${!file_of[@]}"; do
            kill -0 "$pid" 2>/dev/null || break 2
        done
    done
    wait "$pid"
    status=$?
    if ! grep -q '^FAIL ' "${result_of[$pid]}" &&
        { ((status)) || ! grep -qE '^(ok|skip) ' "${result_of[$pid]}"; }; then
        echo "FAIL ${file_of[$pid]} did not run its tests to the end (exit $status)" >>"${result_of[$pid]}"
    fi
    cat "${result_of[$pid]}"
    unset "file_of[$pid]"
}

for index in "${!files[@]}"; do
    ((${#file_of[@]} < ${JOBS:-2})) || collect
    bash "${files[index]}" >"$results/$index" 2>&1 &
    file_of[$!]=${files[index]}
    result_of[$!]=$results/$index
done
while ((${#file_of[@]})); do
    collect
done

count() { cat "$results"/* | grep -ac "^$1 "; }
(($(count skip) == 0)) || echo "$(count skip) skipped"
echo "$(count ok) passed, $(count FAIL) failed"
(($(count FAIL) == 0 && $(count ok) + $(count skip) > 0))
