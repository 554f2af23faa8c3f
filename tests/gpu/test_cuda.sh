#!/usr/bin/env bash
# --device=cuda without a card: the real NVRTC and headers of CUDA_HOME, and stand_in.cc for the rest.
# shellcheck source=tests/gpu/lib.sh
source "$(dirname "$0")/lib.sh"

STAND_IN=${PARXL%/*}/tests/gpu/stand_in

use_stand_in() {
    [[ -f $STAND_IN/libcuda.so.1 ]] || skip "CUDA_HOME, $CUDA_HOME, has no headers of CUDA and cuBLAS"
    ! is_sanitized || skip "the sanitizers cannot follow the stand-in's fibres"
    export LD_LIBRARY_PATH=$STAND_IN:$CUDA_HOME/lib64:$CUDA_HOME/lib
}

test_the_declarations_are_the_real_ones() {
    use_stand_in
    cc -fsyntax-only -DWITH_CUDA -I"$ROOT" -I"$CUDA_HOME/include" "$ROOT/tests/gpu/check_headers.c"
}

test_the_fixtures_and_the_larger_sizes_pass() {
    use_stand_in
    expect 0 "$PARXL" --version
    assert_contains stdout "Devices: cpu, cuda (Stand-in)"
    on cuda "$REFERENCE" {muon,electra_distil,classify_distil,supernet_post,long_memory}.safetensors
    on cuda "$AGAINST_CPU" 'wide*'
}

test_old_and_new_cards_get_their_code_and_precision() {
    use_stand_in
    local wide=(bench --device=cuda --d_model=64 --num_heads=2 --d_ffn=64 --architecture=sf
        --batch_size=2 --seq_len=8 --vocab_size=70 --steps=1 --json)
    STAND_IN_SM=75 expect 0 "$PARXL" "${wide[@]}"
    assert_json stdout '.precision == "float32"'
    STAND_IN_SM=120 expect 0 "$PARXL" "${wide[@]}"
    assert_json stdout '.precision == "bfloat16"'
    STAND_IN_SM=990 expect 1 "$PARXL" "${wide[@]}"
    assert_contains stderr "NVRTC cannot compile for sm_990"
    # An old card or driver gets CUDA 12, here a library that lacks its functions.
    ln -s "$STAND_IN/libcuda.so.1" libnvrtc.so.12
    for old in STAND_IN_SM=70 STAND_IN_DRIVER=12040; do
        expect 1 env LD_LIBRARY_PATH="$PWD:$LD_LIBRARY_PATH" $old "$PARXL" "${wide[@]}"
        assert_contains stderr "libnvrtc.so.12 is too old"
    done
}

# The count does not depend on the sizes, but on the blocks, the clusters and the dropout.
test_a_default_step_has_one_wait_and_at_most_300_launches() {
    use_stand_in
    expect 0 "$PARXL" bench --device=cuda --d_model=8 --num_heads=2 --d_ffn=8 --batch_size=4 \
        --seq_len=16 --vocab_size=50 --cutoffs=4,8,12,20 --skip_threshold=0 --dropout_rate=0.1 --steps=1 --json
    assert_json stdout '.waits == 1 and .launches > 280 and .launches <= 300'
}

test_too_little_memory_is_refused_at_the_start() {
    use_stand_in
    make_corpus
    STAND_IN_MEMORY=100000 expect 1 "${TRAIN[@]}" --device=cuda --run_dir=run
    assert_matches stderr "needs about [0-9.]+ kB of the device's memory, and Stand-in has 100 kB. Lower"
    assert_missing run
}

test_a_sweep_is_cleared_only_for_a_card_that_can_take_the_new_one() {
    use_stand_in
    make_corpus
    local sweep=("$PARXL" sweep corpus "${TINY[@]}" --total_steps=2 --try "max_lr=0.001,0.01"
        --seeds=1 --run_dir=swept --skip_restore)
    expect 0 "${sweep[@]}"
    cp -r swept before
    STAND_IN_SM=990 expect 1 "${sweep[@]}" --device=cuda
    assert_contains stderr "--device=cuda cannot be used"
    STAND_IN_MEMORY=100000 expect 1 "${sweep[@]}" --device=cuda
    assert_contains stderr "of the device's memory"
    assert diff -r before swept
}

test_a_card_that_fails_puts_no_trial_out() {
    use_stand_in
    make_corpus
    local sweep=("$PARXL" sweep corpus "${TINY[@]}" --total_steps=10 --try "max_lr=0.001,0.01"
        --seeds=1 --run_dir=swept --device=cuda)
    STAND_IN_FAILS_AT=900 expect 1 "${sweep[@]}"
    assert_matches stderr "at step [0-9]+, the device, Stand-in, failed"
    assert_json swept/sweep.json '.trials | map(.has_blown_up) == [false, false]'
}

test_products_that_are_wrong_at_large_sizes_are_refused() {
    use_stand_in
    make_unbroken
    STAND_IN_SPOILS=32 expect 1 "${TRAIN[@]}" --device=cuda --run_dir=run
    assert_contains stderr "Stand-in computes wrongly"
    STAND_IN_SPOILS=32 expect 1 "$PARXL" eval unbroken text --device=cuda
    assert_contains stderr "Stand-in computes wrongly"
}

test_a_card_that_fails_loses_no_checkpoint() {
    use_stand_in
    make_unbroken --device=cuda
    local launch
    for launch in 50 700 1100 1400; do
        STAND_IN_FAILS_AT=$launch expect 1 "${TRAIN[@]}" --run_dir=run$launch
        assert_contains stderr "the device, Stand-in, failed: uncorrectable ECC error"
        ((launch == 50)) || assert_json run$launch/status.json '.state == "failed"'
        ((launch < 1400)) || assert_same_file "$(checkpoint run$launch 8)" "$(checkpoint unbroken 8)"
        expect 0 "${TRAIN[@]}" --run_dir=run$launch
        assert_as_unbroken run$launch
    done
}

run_tests "$@"
