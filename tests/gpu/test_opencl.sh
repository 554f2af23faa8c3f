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
    for _ in 1 2; do # the second has a sweep to clear, and so tries the device before its jobs do
        expect 0 "$PARXL" sweep corpus "${TINY[@]}" --total_steps=4 --try max_lr=0.001,0.01 --jobs=2 \
            --device=opencl --run_dir=swept --skip_restore
    done
    assert_contains stdout "--run_dir=swept-winner --device=opencl"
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
    : >empty.txt # the device comes before the text
    OCL_ICD_VENDORS=$PWD/corpus expect 1 "$PARXL" train empty.txt --device=opencl
    assert_contains stderr "--device=opencl cannot be used"
}

test_the_host_must_have_room_for_the_check() {
    ! is_sanitized || skip "the sanitizers need all of the address space"
    ulimit -v 4000000
    expect 1 "$PARXL" bench --architecture=f --seq_len=1 --d_model=128 --vocab_size=1000000 --tie_embeddings \
        --opt_name=sgd --device=opencl
    assert_matches stderr "needs about 6[.0-9]* GB of memory"
}

test_inherited_and_taught_runs_are_as_on_the_cpu() {
    need opencl
    make_unbroken --opt_name=sgd --max_lr=0.1 --pointer_len=8
    local origin device
    for origin in init_checkpoint derive_from teacher; do
        for device in cpu opencl; do
            expect 0 "${TRAIN[@]}" --$origin=unbroken --device=$device --run_dir=$origin-$device
        done
        assert_same_scores $origin-{opencl,cpu}/metrics.jsonl
    done
}

test_the_declarations_are_the_real_ones() {
    cc -E -include CL/cl.h - </dev/null &>/dev/null || skip "OpenCL's headers are not installed"
    cc -fsyntax-only -DWITH_OPENCL -I"$ROOT" "$ROOT/tests/gpu/check_headers.c"
}

run_tests "$@"
