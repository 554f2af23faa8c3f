#!/usr/bin/env bash
# parxl inspect.
# shellcheck disable=SC2016 # The dollars in single quotes are jq's.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

test_it_agrees_with_the_run() {
    make_unbroken --arch_settle_steps=0
    expect 0 "$PARXL" inspect unbroken/model.safetensors --json
    mv stdout final.json
    assert_equal "$(wc -l <final.json)" 1
    assert_json final.json '.kind == "final" and .step == 10 and .format_version == 3'
    assert_json final.json '.config == ($config[0] | .text = "corpus")' --slurpfile config unbroken/config.json
    assert_json final.json '[.mixture, ($rows | map(.mixture // empty) | last) | flatten]
        | transpose | length == 6 and all(.[0] - .[1] | fabs < 1e-4)' \
        --slurpfile rows unbroken/metrics.jsonl
    assert_json final.json '.architecture == ($rows | map(.architecture // empty) | last)' \
        --slurpfile rows unbroken/metrics.jsonl

    local size
    size=$(od -An -tu8 -N 8 unbroken/model.safetensors)
    head -c $((8 + size)) unbroken/model.safetensors | tail -c +9 >header.json
    assert_equal "$(jq .parameters final.json)" \
        "$(jq 'del(.["pointer.numbers"]) |
            [.[] | select(.dtype == "F32") | .data_offsets | (.[1] - .[0]) / 4] | add' header.json)"

    expect 0 "$PARXL" inspect unbroken
    assert_matches stdout '^File +unbroken/best.safetensors$'
    assert_matches stdout '^Block +attention +feed-forward +identity$'
    assert_contains stdout " d_model=16"
    expect 0 "$PARXL" inspect "$(checkpoint unbroken 8)"
    assert_matches stdout '^Kind +checkpoint'
    assert_matches stdout '^Step +8$'
}

test_a_fixed_stack_under_an_odd_name() {
    make_corpus
    expect 0 "${TRAIN[@]}" --run_dir=$'a\e[31m\n"\xff' --architecture=s-ff --stop_at_step=1
    expect 0 "$PARXL" inspect a*
    assert_matches stdout '^Architecture +sff \(a fixed stack\)$'
    assert_lacks stdout $'\e'
    expect 0 "$PARXL" inspect a* --json
    assert iconv -f UTF-8 -t UTF-8 stdout
    assert_json stdout '.mixture == [[1, 0, 0], [0, 1, 0], [0, 1, 0]]'
}

test_what_is_no_model_is_refused() {
    make_corpus
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=5
    flip_bit run/best.safetensors 20000
    expect 1 "$PARXL" inspect run/best.safetensors --json
    assert_contains stderr "run/best.safetensors is damaged"
    assert test ! -s stdout
    assert_step run 5
    assert_contains stderr "warning: run/best.safetensors is damaged"
    expect 1 "$PARXL" inspect text
    assert_contains stderr "not a safetensors file"
    expect 1 "$PARXL" inspect corpus
    assert_contains stderr "holds no model"
    expect 1 "$PARXL" inspect nowhere
    assert_contains stderr "cannot read nowhere"
    refute "$PARXL" inspect run >/dev/full
}

run_tests "$@"
