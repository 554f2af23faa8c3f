#!/usr/bin/env bash
# run-fuzzer.sh PROGRAM SECONDS: fuzzes from a fixed seed. The corpus, and any input that fails, stay
# beside the program, so that the next call goes on from there.
set -euo pipefail

program=$1
name=${program##*/fuzz_}
inputs=("$program.corpus")
[[ ! -d tests/fuzz/seeds/$name ]] || inputs+=("tests/fuzz/seeds/$name")
mkdir -p "$program.corpus"

if ! "$program" -seed=1 -max_total_time="$2" -timeout=30 -artifact_prefix="$program-" \
    "${inputs[@]}" >"$program.log" 2>&1 </dev/null; then
    tail -n 60 "$program.log"
    echo "FAIL fuzz_$name: the whole output is in $program.log"
    exit 1
fi
echo "ok   fuzz_$name: $(grep -a '^Done ' "$program.log")"
