#!/usr/bin/env bash
# Requests by signal: they are served, and change nothing that is learned.
source "$(dirname "$0")/lib.sh"

# It cannot end by itself, and its schedules do not depend on its length.
ENDLESS=(text.txt "${TINY[@]}" --total_steps=1000000000 --schedule=constant --tau_start=1 --tau_end=1
    --arch_freeze_steps=0 --dropout_rate=0.1 --plot_frequency=0 --validation_frequency=1000000000)

test_stop_signals_save_and_give_their_exit_codes() {
    make_text text.txt
    local signal step=0
    for signal in INT:130 TERM:143; do
        start trainer "$PARXL" train "${ENDLESS[@]}" --run_dir=run --log_frequency=10
        wait_until has_text trainer.out ' lr '
        kill "-${signal%:*}" "$PID"
        finish "$PID" "${signal#*:}"
        assert [ "$(newest_step run)" -gt "$step" ]
        step=$(newest_step run)
        assert_equal "$(grep -oP 'Stopped on request at step \K[0-9,]+' trainer.out | tr -d ,)" "$step"
    done
}

test_requests_change_no_model_file() {
    make_text text.txt
    start trainer "$PARXL" train "${ENDLESS[@]}" --run_dir=run
    wait_until has_text trainer.out 'saved checkpoint'
    kill -HUP "$PID"
    kill -USR2 "$PID"
    wait_until has_text run/metrics.jsonl '"valid"'
    kill -USR1 "$PID"
    wait_until has_text trainer.out 'kept as'
    kill -TERM "$PID"
    finish "$PID" 143
    assert_missing run/best.safetensors
    expect 0 "$PARXL" inspect run/kept/*.safetensors

    expect 0 "$PARXL" train "${ENDLESS[@]}" --run_dir=whole "--stop_at_step=$(newest_step run)"
    local total=$(($(newest_step run) + 3))
    expect 0 "$PARXL" train --run_dir=run --total_steps=$total
    expect 0 "$PARXL" train --run_dir=whole --total_steps=$total
    assert_same_file whole/model.safetensors run/model.safetensors
    assert_same_file whole/best.safetensors run/best.safetensors
}

test_a_stop_inside_an_evaluation_records_no_score() {
    make_text text.txt
    make_text long.txt 2000000
    start trainer "$PARXL" train text.txt --run_dir=run "${TINY[@]}" --total_steps=2 \
        --valid_file=long.txt --eval_batch_size=1 --eval_mem_len=2000 --log_frequency=100
    wait_until has_text run/metrics.jsonl '"train"'
    kill -USR1 "$PID"
    wait_until has_text trainer.out 'kept as'
    kill -INT "$PID"
    finish "$PID" 130
    assert_lacks run/metrics.jsonl '"valid"'
    assert_missing run/model.safetensors

    expect 0 "$PARXL" train --run_dir=run --num_eval_steps=3
    assert_json run/metrics.jsonl 'map([.kind, .step]) == [["train", 2], ["valid", 2]]' -s
    assert_file run/model.safetensors
}

test_a_stop_during_start_up_leaves_no_folder() {
    make_text text.txt
    mkfifo pipe
    exec 3<>pipe
    start trainer "$PARXL" train pipe --run_dir=run "${TINY[@]}" 3>&-
    wait_until test -e run/parxl.lock
    kill -TERM "$PID"
    cat text.txt >&3
    wait_until pipe_is_open "$PID"
    exec 3>&-
    finish "$PID" 143
    assert_missing run
}

pipe_is_open() { has_ended "$1" || [[ $(readlink "/proc/$1"/fd/*) == *"$PWD/pipe"* ]]; }

# False if the first interrupt had saved the run before the second came.
is_cut_short() {
    start trainer "$PARXL" train "${ENDLESS[@]}" --run_dir=run --log_frequency=10
    wait_until has_text trainer.out ' lr '
    until has_ended "$PID"; do
        kill -INT "$PID" 2>/dev/null || true
    done
    finish "$PID" 130
    ! has_text trainer.out 'Stopped on request'
}

test_a_second_interrupt_exits_at_once() {
    # Such an exit joins no thread.
    export TSAN_OPTIONS=$TSAN_OPTIONS:report_thread_leaks=0
    make_text text.txt
    wait_until is_cut_short
    expect 0 "$PARXL" train --run_dir=run --total_steps=$(($(newest_step run) + 3))
}

run_tests "$@"
