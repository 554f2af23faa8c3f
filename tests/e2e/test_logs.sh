#!/usr/bin/env bash
# What the real binary prints and logs, also when nobody listens.
source "$(dirname "$0")/lib.sh"

TRAIN=("$PARXL" train text.txt --run_dir=run "${TINY[@]}" --no-ui)

test_each_row_has_its_line_and_the_log_has_every_line() {
    make_text text.txt
    expect 0 "${TRAIN[@]}" --total_steps=25 --log_frequency=10
    assert_lacks stdout $'\033'
    assert_matches stdout \
        '^step 20/25  epoch 1/1  loss [0-9.]+  perplexity [0-9.]+  lr [0-9.e-]+  tau [0-9.]+  [0-9]+ tok/s  [0-9dhms ]+ left$'
    assert_equal "$(awk '/ tok\/s  /  { print $2, $6 }' stdout)" \
        "$(jq -r 'select(.kind == "train") | "\(.step) \(.loss)"' run/metrics.jsonl |
            awk '{ printf "%d/25 %.4f\n", $1, $2 }')"
    cut -c 28- run/training.log >without_times
    assert_same_file without_times stdout
    assert_json run/status.json '.version == 1 and .state == "finished" and .step == 25'
}

test_the_best_that_is_shown_is_the_one_that_is_kept() {
    make_text text.txt
    start trainer "${TRAIN[@]}" --total_steps=10000000 --validation_frequency=10000000 \
        --log_frequency=100
    wait_until has_text trainer.out 'saved checkpoint'
    kill -USR2 "$PID"
    wait_until has_text trainer.out ', on request'
    kill -TERM "$PID"
    finish "$PID" 143
    assert_lacks trainer.out 'best so far'
    expect 0 "$PARXL" watch run --once
    assert_matches stdout 'asked [0-9.]+ +best - '
}

test_another_validation_text_has_its_own_best() {
    make_text text.txt
    seq 300 >harder.txt
    local flags=(--total_steps=60 --validation_frequency=20)
    expect 0 "${TRAIN[@]}" "${flags[@]}" --valid_file=text.txt --stop_at_step=41
    expect 0 "${TRAIN[@]}" "${flags[@]}" --valid_file=harder.txt
    assert_contains stdout 'the best model, of step 40, is scored again'
    jq -s 'map(select(.kind == "valid").loss)' run/metrics.jsonl >losses
    assert_json losses 'length == 3 and .[2] > .[1]'
    expect 0 "$PARXL" inspect run --json
    assert_json losses ".[1] < $(jq .loss stdout)"
    local best
    best=$(printf %.2f "$(jq .perplexity stdout)")
    expect 0 "$PARXL" watch run --once
    assert_contains stdout "best $best "
    assert_contains stdout 'Finished run at step 60'
}

train_steps() { jq -cs 'map(select(.kind == "train").step)' "$1/metrics.jsonl"; }
rows_without_times() { jq -c 'del(.seconds, .tokens_per_second)' "$1/metrics.jsonl"; }

test_a_default_run_has_dense_rows_but_no_more_lines() {
    make_text text.txt
    local flags=(--total_steps=400 --validation_frequency=400)
    expect 0 "${TRAIN[@]}" "${flags[@]}" --run_dir=given --log_frequency=100
    assert_equal "$(train_steps given)" '[100,200,300,400]'
    assert_lacks given/metrics.jsonl partial
    awk '/ tok\/s  / { print $2, $6 }' stdout >lines

    expect 0 "${TRAIN[@]}" "${flags[@]}"
    train_steps run >steps
    assert_json steps '.[:100] == [range(1; 101)] and length > 200'
    assert_equal "$(awk '/ tok\/s  / { print $2, $6 }' stdout)" "$(<lines)"

    expect 0 "${TRAIN[@]}" "${flags[@]}" --run_dir=broken/run --stop_at_step=333
    expect 0 "$PARXL" train --run_dir=broken/run --threads=1
    assert_equal "$(rows_without_times broken/run)" "$(rows_without_times run)"
    assert diff -r broken/run/plots run/plots
    expect 0 "${TRAIN[@]}" "${flags[@]}" --run_dir=named --log_frequency=100
    refute cmp -s {named,given}/plots/curves.png
    assert_same_file {named,given}/plots/search.png

    expect 0 "$PARXL" train --run_dir=given --threads=1 --total_steps=450
    assert_equal "$(train_steps given)" '[100,200,300,400,450]'
}

test_a_fixed_stack_shows_nothing_of_a_search() {
    make_text text.txt
    expect 0 "${TRAIN[@]}" --total_steps=20 --architecture=sf
    assert_lacks stdout tau
    assert_file run/plots/curves.png
    assert_missing run/plots/search.png
    expect 0 "$PARXL" watch run --once
    assert_lacks stdout tau
    assert_lacks stdout mixture
    assert_matches stdout '^╭ loss .* fixed stack s f ─╮$'
}

test_a_closed_pipe_ends_nothing() {
    make_text text.txt
    "${TRAIN[@]}" --total_steps=300 --log_frequency=1 | true
    assert_file run/model.safetensors
    assert_contains run/training.log 'step 300/300'
}

test_a_pipe_that_is_not_read_stalls_nothing() {
    make_text text.txt
    mkfifo unread
    exec 3<>unread
    "${TRAIN[@]}" --total_steps=1000 --log_frequency=1 >unread
    assert_file run/model.safetensors
    assert_contains run/training.log 'step 1000/1000'
}

test_plots_that_cannot_be_written_warn_once() {
    make_text text.txt
    expect 0 "${TRAIN[@]}" --total_steps=12 --plot_frequency=4 --stop_at_step=1
    rm -r run/plots
    echo mine >run/plots
    expect 0 "${TRAIN[@]}" --total_steps=12 --plot_frequency=4
    assert_equal "$(grep -c '^warning: .*run/plots is a file' stdout)" 1
    assert_file run/model.safetensors
}

run_tests "$@"
