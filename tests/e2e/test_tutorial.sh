#!/usr/bin/env bash
# Runs the commands of docs/tutorial.md as they stand, on a model made small.
source "$(dirname "$0")/lib.sh"

parxl() {
    if [[ $1 == train ]]; then
        "$PARXL" train --d_model=16 --d_ffn=32 --seq_len=8 --threads=1 "${@:2}"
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
    assert_file runs/book/plots/search.png
    assert_contains stdout 'Finished runs/book-derived'
    assert_equal "$(grep -c '^perplexity ' stdout)" 2
    assert_matches stdout '^It was'
    assert_file book.safetensors
}

run_tests "$@"
