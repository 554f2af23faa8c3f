#!/usr/bin/env bash
# Runs the commands of docs/tutorial.md as they stand, on a model made small.
source "$(dirname "$0")/lib.sh"

parxl() {
    if [[ $1 == train || $1 == sweep ]]; then
        "$PARXL" "$1" --d_model=16 --d_ffn=32 --seq_len=8 --threads=1 "${@:2}"
    else
        "$PARXL" "$@"
    fi
}

test_the_tutorial_works() {
    make_text book.txt 6000
    make_text other.txt 600 2
    awk '/^```/ { inside = $0 == "```sh"; next } inside' "$ROOT/docs/tutorial.md" >commands
    export -f parxl
    expect 0 bash -eu commands
    assert_contains stdout 'Finished runs/book '
    assert_json runs/book-sweep/sweep.json '.trials | length == 3'
    assert_same_file book.safetensors \
        "runs/book-sweep/$(jq -r .winner_run runs/book-sweep/sweep.json)/best.safetensors"
    assert_matches stdout '^book-sweep/max_lr=0.008'
    assert_matches stdout '^perplexity '
    assert_matches stdout '^It was'
}

run_tests "$@"
