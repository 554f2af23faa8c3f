#!/usr/bin/env bash
# --device=opencl, on whatever device there is: PoCL runs it on the CPU.
# shellcheck source=tests/gpu/lib.sh
source "$(dirname "$0")/lib.sh"

test_the_pytorch_fixtures_pass() {
    need opencl
    on opencl "$REFERENCE"
}

test_larger_sizes_and_every_optimizer_are_as_on_the_cpu() {
    need opencl
    on opencl "$AGAINST_CPU"
}

test_a_resume_is_exact() {
    need opencl
    check_resume opencl
}

test_a_run_moves_between_the_devices() {
    need opencl
    check_move opencl
}

test_a_wrong_kernel_is_refused() {
    need opencl
    make_corpus
    spoil "$PARXL" 'd_bias += d;' 'd_bias -= d;'
    expect 1 ./spoilt train corpus "${SHORT_RUN[@]}" --device=opencl --run_dir=run
    assert_matches stderr 'computes wrongly: .* the gradient of .*norm.bias'
    assert_missing run/checkpoints/step-000000004.safetensors
}

test_a_classifier_learns_as_on_the_cpu() {
    need opencl
    make_text text 3000
    awk 'BEGIN { print "text,label" } { print $0 "," ($1 == "the" ? "sure" : "other") }' text >rows.csv
    for device in cpu opencl; do
        expect 0 "$PARXL" train rows.csv --objective=classify --d_model=16 --num_heads=2 --d_ffn=32 \
            --architecture=sf --total_steps=4 --log_frequency=1 --precision=float32 --opt_name=sgd \
            --device=$device --run_dir=$device
    done
    assert_same_scores opencl/metrics.jsonl cpu/metrics.jsonl
}

test_a_sweep_and_a_search_use_it() {
    need opencl
    make_corpus
    expect 0 "$PARXL" sweep corpus "${TINY[@]}" --total_steps=4 --try max_lr=0.001,0.01 --jobs=2 \
        --device=opencl --run_dir=swept
    expect 0 "$PARXL" search corpus "${TINY[@]}" --total_steps=4 --device=opencl --run_dir=searched
    grep -rh 'machine: ' swept searched --include=training.log >machines
    assert test -s machines
    refute grep -v 'B of ' machines
}

test_the_dashboard_shows_it_and_a_signal_stops_it() {
    need opencl
    make_text text.txt
    term_start 120 30 "$PARXL" train text.txt "${TINY[@]}" --total_steps=1000000 --device=opencl --run_dir=run
    wait_until has_text run/metrics.jsonl '"loss"'
    assert_json run/status.json '.device | test("B of .*B$")'
    term_wait "$(jq -r '.device[:12]' run/status.json)"
    kill -TERM "$TERM_PID"
    term_finish 143
    assert_json run/status.json '.state == "stopped"'
}

test_what_cannot_use_it_is_refused() {
    make_unbroken
    expect 2 "$PARXL" eval unbroken text --per_line --device=opencl
    assert_contains stderr "--per_line runs on the CPU alone"
    [[ $OSTYPE == linux* ]] || skip "only Linux's loader can be told to find nothing"
    OCL_ICD_VENDORS=$PWD/corpus expect 1 "${TRAIN[@]}" --device=opencl --run_dir=run
    assert_contains stderr "--device=opencl cannot be used"
    assert_missing run
}

test_the_declarations_are_the_real_ones() {
    cc -E -include CL/cl.h - </dev/null &>/dev/null || skip "OpenCL's headers are not installed"
    cc -fsyntax-only -DWITH_OPENCL -I"$ROOT" "$ROOT/tests/gpu/check_headers.c"
}

run_tests "$@"
