#!/usr/bin/env bash
# parxl bench: its figures agree with each other and with the model. No speed is asserted.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

SHAPE=(--preset=base --d_model=16 --num_heads=2 --d_ffn=32 --batch_size=4 --seq_len=8 --mem_len=8
    --vocab_size=100 --cutoffs=none --architecture=sf --threads=1 --steps=5)

test_bench_counts_the_work_of_the_model() {
    expect 0 "$PARXL" bench "${SHAPE[@]}" --json
    # Attention 2*256 + 2*256*2 + 3*16*16, feed-forward 2*16*32, softmax 1600: 4,928 multiply-adds.
    assert_json stdout '(.gflops * 1e9 / .tokens_per_second / (6 * 4928) - 1 | fabs) < 0.01'
    assert_json stdout '(.tokens_per_second * .step_seconds / 32 - 1 | fabs) < 0.01'
    assert_json stdout '(.sgemm_share * .sgemm_gflops / .gflops - 1 | fabs) < 0.01'
    assert_json stdout '.steps == 5 and .threads == 1 and .peak_memory_bytes > 4 * .parameters'
    assert_json stdout '.precision == "float32"'
    assert_json stdout '[.parts[]] | length == 6 and min >= 0 and add > 0 and add < 1.001'
}

test_bench_prints_a_table_with_automatic_cutoffs() {
    expect 0 "$PARXL" bench "${SHAPE[@]}" --vocab_size=4000 --cutoffs=auto
    assert_matches stdout 'a vocabulary of 4,000, cutoffs [0-9]+'
    assert_matches stdout 'Speed +[0-9,]+ tokens a second'
    assert_matches stdout '%  feed-forward'
}

test_bench_names_the_precision_that_ran() {
    PARXL_KERNELS=emulated expect 0 "$PARXL" bench "${SHAPE[@]}" --precision=auto --json
    assert_json stdout '.precision == "bfloat16"'
    PARXL_KERNELS=plain expect 0 "$PARXL" bench "${SHAPE[@]}" --precision=bfloat16
    assert_contains stdout "1 thread, float32,"
    assert_contains stderr "Carrying on in float32"
}

test_bench_refuses_what_cannot_run() {
    expect 2 "$PARXL" bench "${SHAPE[@]}" --num_heads=3
    assert_matches stderr num_heads
    expect 1 "$PARXL" bench "${SHAPE[@]}" --d_model=65536 --d_ffn=262144 '--architecture=(sf)x128'
    assert_matches stderr 'needs about .* of memory.*--vocab_size'
    expect 1 "$PARXL" bench "${SHAPE[@]}" --max_lr=1e37 --warmup_steps=0
    assert_matches stderr 'no longer finite'
}

test_a_report_that_nobody_reads_is_a_failure() {
    mkfifo gone
    exec 3<>gone
    exec 4>gone 3<&-
    expect 1 bash -c '"$@" >&4' - "$PARXL" bench --steps=1 --d_model=16 --d_ffn=16 --num_layers=1 \
        --vocab_size=300
    assert_contains stderr 'standard output was closed'
}

run_tests "$@"
