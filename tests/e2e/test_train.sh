#!/usr/bin/env bash
# A run from start to end: its files, its schedule, its name, and the input that it refuses.
source "$(dirname "$0")/lib.sh"

steps_of() { jq -sc --arg kind "$2" 'map(select(.kind == $kind).step)' "$1/metrics.jsonl"; }

test_a_run_learns_and_leaves_its_files() {
    make_text text.txt
    make_text test.txt 500 7
    make_text valid.txt 1500 3
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --epochs=2 --valid_file=valid.txt --test_file=test.txt
    local file
    for file in config.json training.log checkpoint_metrics.tsv {best,model}.safetensors \
        checkpoints/step-000000000.safetensors plots/{curves,search}.png; do
        assert_file "runs/text/$file"
    done
    assert_json runs/text/metrics.jsonl 'map(select(.kind == "valid"))
        | length == 2 and .[1].step == 2 * .[0].step and .[1].loss < .[0].loss and .[1].loss < 1.8' -s
    assert_json runs/text/metrics.jsonl 'last | .kind == "test" and .argmax_perplexity > 1' -s
    assert_matches stdout 'Validation +perplexity [0-9.]+ \([0-9.]+ without the pointer\)'
    assert_matches stdout 'Architecture +[sf-]{2}, at [0-9]+% of the cost of sf$'
    assert_matches stdout 'Sample +.'
    assert_lacks stdout $'\e'
    assert_contains runs/text/training.log 'parxl generate runs/text'
}

test_the_summary_gives_commands_that_can_be_pasted() {
    local name=$'it\'s $(touch hit) a book' line
    make_text "$name.txt" 20000
    expect 0 "$PARXL" train "$name.txt" "${TINY[@]}" --total_steps=4 --run_dir="my $name" --arch_settle_steps=0
    assert_contains stdout 'The search is undecided'
    assert_lacks stdout --derive_from
    rm -r "my $name"
    expect 0 "$PARXL" train "$name.txt" "${TINY[@]}" --total_steps=500 --run_dir="my $name" --arch_settle_steps=0
    grep -E '^  parxl (generate|train) ' stdout >commands
    assert_equal "$(wc -l <commands)" 3
    while read -r line; do
        expect 0 bash -c "\"\$PARXL\" ${line#parxl }"
    done <commands
    assert_missing hit
    assert_file "my $name/checkpoints/step-000001000.safetensors"
    assert_file "my $name-derived/model.safetensors"
}

test_frequencies() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt --run_dir=run "${TINY[@]}" --total_steps=25 \
        --validation_frequency=10 --checkpoint_frequency=6 --keep_checkpoint_max=3
    assert_equal "$(steps_of run valid)" '[10,20,25]'
    assert_equal "$(cd run/checkpoints && echo *)" "$(echo step-0000000{18,24,25}.safetensors)"
}

test_checkpoints_by_the_clock() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt --run_dir=run "${TINY[@]}" --total_steps=3 \
        --checkpoint_minutes=1e-9
    assert_equal "$(cd run/checkpoints && echo *)" "$(echo step-00000000{0..3}.safetensors)"
}

test_the_best_model_is_that_of_the_lowest_validation_loss() {
    make_text text.txt
    tr a-y b-z <text.txt >other.txt
    expect 0 "$PARXL" train text.txt --run_dir=run "${TINY[@]}" --total_steps=60 \
        --valid_file=other.txt --validation_frequency=10
    local best
    best=$(jq -s 'map(select(.kind == "valid")) | min_by(.loss).step' run/metrics.jsonl)
    assert [ "$best" -lt 60 ]
    assert_matches stdout "Best model +that of step $best,"
    expect 0 "$PARXL" inspect run --json
    assert_json stdout ".step == $best"
}

test_an_early_stop_is_not_validated_and_keeps_the_schedule() {
    make_text text.txt
    local flags=(text.txt "${TINY[@]}" --total_steps=20 --log_frequency=1)
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=whole
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=run --stop_at_step=15
    assert_contains stdout 'parxl train --run_dir=run'
    assert_missing run/model.safetensors
    assert_equal "$(steps_of run valid)" '[]'
    assert_equal "$(jq -c '[.step, .lr, .tau]' run/metrics.jsonl)" \
        "$(jq -c '[.step, .lr, .tau]' whole/metrics.jsonl | sed -n 1,15p)"
}

test_the_shortest_time_slices_still_add_up() {
    make_text text.txt
    local flags=(text.txt "${TINY[@]}" --total_steps=3 --validation_frequency=1) _
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=whole
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=run --max_minutes=1e-9
    assert_contains stdout 'Stopped by --max_minutes at step 1 of 3'
    for _ in 1 2 3; do
        expect 0 "$PARXL" train "${flags[@]}" --run_dir=run --max_minutes=1e-9
    done
    assert_same_file whole/model.safetensors run/model.safetensors
    assert_equal "$(steps_of run valid)" '[1,2,3]'
}

test_default_names() {
    mkdir corpus
    make_text corpus/train.txt
    make_text corpus/valid.txt 300
    local flags=("${TINY[@]}" --total_steps=1)
    expect 0 "$PARXL" train corpus/ "${flags[@]}"
    expect 0 "$PARXL" train corpus "${flags[@]}" --preset=base
    expect 0 "$PARXL" train corpus "${flags[@]}" --derive_from=runs/corpus
    expect 0 "$PARXL" train corpus "${flags[@]}" --teacher=runs/corpus
    expect 0 "$PARXL" train corpus "${flags[@]}" --model_name=mine
    assert_equal "$(cd runs && echo *)" 'corpus corpus-base corpus-derived corpus-student mine'
}

test_without_text_the_original_scripts_folders_are_used() {
    local records=data/wikitext2_bsz32_seqlen32_tfrecords
    make_records ${records}_train 5
    make_records ${records}_valid 2
    make_records ${records}_test 3
    expect 0 "$PARXL" --d_model=16 --d_ffn=16 --num_layers=1 --epochs=2 --stop_at_step=3
    mv data moved
    expect 0 "$PARXL" train
    assert_json runs/*-original/config.json '.preset == "original" and .batch_size == 2'
    assert_json runs/*-original/metrics.jsonl 'map(select(.tokens) | [.kind, .step, .tokens])
        == [["valid", 5, 8], ["valid", 10, 8], ["test", 10, 12]]' -s
    expect 0 "$PARXL" eval runs/*-original moved/*_test --json
    assert_json stdout '.tokens == 12 and .bits_per_byte == null'
}

test_the_original_scripts_folders_come_before_the_data_of_a_search() {
    local records=data/wikitext2_bsz32_seqlen32_tfrecords
    make_records own_train 5
    make_records own_valid 2
    expect 0 "$PARXL" --train_directory=own_train --valid_directory=own_valid --d_model=16 \
        --d_ffn=16 --num_layers=1 --epochs=1 --run_dir=search
    expect 0 "$PARXL" --derive_from=search
    assert_json search-derived/config.json '.train_directory | endswith("/own_train")'

    make_records ${records}_train 5
    make_records ${records}_valid 2
    expect 0 "$PARXL" --derive_from=search --stop_at_step=2
    assert_json runs/*-original-derived/config.json '.train_directory | endswith("records_train")'
    mv data moved
    expect 0 "$PARXL" --derive_from=search
    assert_matches stdout 'resuming runs/.*-original-derived from step 2'
}

test_a_model_without_blocks_or_memory() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --total_steps=3 --num_layers=0 --mem_len=0
    expect 0 "$PARXL" train --run_dir=runs/text --total_steps=5
    expect 0 "$PARXL" generate runs/text --tokens=5
}

test_a_long_warm_up_is_kept_with_a_warning() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --total_steps=3 --warmup_steps=50
    assert_contains stdout '--warmup_steps=50 exceeds'
    assert_json runs/text/config.json '.warmup_steps == 50'
}

# refused TEXT WORD...: the words give an error with TEXT in it, and leave nothing behind.
refused() {
    run "$PARXL" train "${TINY[@]}" "${@:2}"
    ((STATUS == 1 || STATUS == 2)) || fail "exit $STATUS: ${*:2}"
    assert_contains stderr "$1"
    assert_missing runs
}

test_bad_input_leaves_no_run_folder() {
    make_text text.txt
    : >empty.txt
    echo 'too short' >short.txt
    refused missing.txt missing.txt
    refused empty.txt empty.txt
    refused short.txt short.txt
    refused missing.txt text.txt --valid_file=missing.txt
    refused num_heads text.txt --num_heads=3
    refused repeated text.txt --cutoffs=20,20
    refused vocabulary text.txt --cutoffs=20,300
    refused tau_end text.txt --tau_end=0
    refused max_lr text.txt --max_rl=1
    refused epochs text.txt --epochs=two
    refused nowhere text.txt --teacher=nowhere
    refused text.txt text.txt --init_checkpoint=text.txt
    refused memory text.txt --d_model=65536 --d_ffn=262144 --num_layers=256
    refused 'parxl train book.txt'
    refused 'parxl train book.txt' --model_name=absent
}

test_divergence_is_never_saved() {
    make_text text.txt
    local flags=(text.txt --run_dir=run "${TINY[@]}" --total_steps=30 --opt_name=sgd)
    expect 0 "$PARXL" train "${flags[@]}" --stop_at_step=5
    expect 1 "$PARXL" train "${flags[@]}" --max_lr=1e38 --global_clipnorm=0
    assert_matches stderr 'diverged at step [0-9]+'
    assert_contains stderr run/checkpoints/step-000000005.safetensors
    assert_contains stderr --max_lr
    assert_contains run/training.log diverged
    assert_missing run/model.safetensors
    expect 0 "$PARXL" train "${flags[@]}" --max_lr=0.01
    assert_json run/metrics.jsonl 'all(.loss < 6)' -s
}

run_tests "$@"
