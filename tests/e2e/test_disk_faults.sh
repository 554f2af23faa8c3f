#!/usr/bin/env bash
# A disk that fails, or a reader that leaves, costs no checkpoint and does not end training.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

# Leaves a run at step 1 in start/, and in `calls` what saving step 2 does in checkpoints/. Step 1
# stays beside it, as the newest whose weights are known to be sound.
prepare_one_save() {
    make_corpus
    build_faults
    TRAIN+=(--keep_checkpoint_max=1)
    expect 0 "${TRAIN[@]}" --run_dir=start --stop_at_step=1
    cp -r start run
    expect 0 "${FAULTY[@]}" FAULT_PATH=run/checkpoints FAULT_LOG=calls \
        "${TRAIN[@]}" --run_dir=run --stop_at_step=2
}

test_a_save_is_durable_before_anything_is_pruned() {
    prepare_one_save
    uniq calls | diff - <(
        cat <<END
write step-000000002.safetensors.parxl-tmp
fsync step-000000002.safetensors.parxl-tmp
close step-000000002.safetensors.parxl-tmp
rename step-000000002.safetensors
fsync checkpoints
unlink step-000000000.safetensors
END
    )
}

test_an_error_at_each_call_of_the_last_save() {
    local number=0 call
    prepare_one_save
    while read -r call _; do
        rm -r run
        cp -r start run
        # Failing to prune is only a warning.
        expect "$([[ $call == unlink ]] && echo 0 || echo 1)" "${FAULTY[@]}" \
            FAULT_PATH=run/checkpoints FAULT_AT=$((++number)) \
            "${TRAIN[@]}" --run_dir=run --stop_at_step=2
        assert_matches run/training.log 'cannot .*step-00000000[02]'
        assert_same_file "$(checkpoint run 1)" "$(checkpoint start 1)"
        assert_equal "$(find run -name '*.parxl-tmp')" ""
        expect 0 "$PARXL" inspect "$(newest_checkpoint run)"
    done <calls
    assert test "$number" -ge 6
}

# SWEEP_STRIDE=1 tries every call on every file; SWEEP_OFFSET skips the last ones.
test_one_error_anywhere_changes_nothing_in_the_end() {
    local number
    make_unbroken
    build_faults
    expect 0 "${FAULTY[@]}" FAULT_PATH=run/ FAULT_LOG=calls "${TRAIN[@]}" --run_dir=run
    for ((number = $(wc -l <calls) - ${SWEEP_OFFSET:-0}; number > 0; number -= ${SWEEP_STRIDE:-71})); do
        rm -r run
        echo "call $number: $(sed -n "${number}p" calls)"
        run "${FAULTY[@]}" FAULT_PATH=run/ FAULT_AT="$number" "${TRAIN[@]}" --run_dir=run
        # Only encoding the text, before the first step, and the last save may end the program.
        ((STATUS == 0)) || assert_matches stderr "a temporary file in run|last save, at step $LAST_STEP"
        expect 0 "${TRAIN[@]}" --run_dir=run
        assert_same_file run/model.safetensors unbroken/model.safetensors
        assert_same_file run/best.safetensors unbroken/best.safetensors
        diff <(rows_without_times run) <(rows_without_times unbroken)
    done
}

test_training_outlasts_a_full_disk() {
    make_corpus
    build_faults
    start trainer "${FAULTY[@]}" FAULT_PATH=run/ FAULT_WHILE=full "${TRAIN[@]}" --run_dir=run \
        --total_steps=100000000 --checkpoint_frequency=50 --plot_frequency=0 --keep_checkpoint_max=1
    wait_until has_text trainer.out "saved checkpoint"
    touch full
    wait_until has_text trainer.out "No space left"
    local last_good
    last_good=$(newest_checkpoint run)
    expect 0 "$PARXL" inspect "$last_good"
    rm full
    wait_until test ! -e "$last_good"
    kill -TERM "$PID"
    finish "$PID" 143
    assert_json run/metrics.jsonl \
        'map(select(.kind == "train") | .step) | . == [range(3; 3 * length + 1; 3)]' -s
}

# No checkpoint is due by steps or minutes, so one inside an epoch is the retry's.
test_a_failed_save_is_tried_again_after_a_while() {
    make_text long.txt 1000000
    build_faults
    start trainer "${FAULTY[@]}" FAULT_PATH=run/checkpoints FAULT_AT=1 FAULT_CLOCK=clock \
        "$PARXL" train long.txt --run_dir=run "${TINY[@]}" --total_steps=100000000 \
        --checkpoint_frequency=0 --checkpoint_minutes=0 --plot_frequency=0 --log_frequency=10
    wait_until has_text trainer.out "saving failed"
    wait_until has_text trainer.out " lr "
    truncate -s 15 clock
    wait_until has_text trainer.out "saved checkpoint"
    assert_json run/status.json "$(newest_step run) % .steps_per_epoch != 0"
    expect 0 "$PARXL" inspect run
}

test_a_file_size_limit() {
    make_unbroken
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=2
    folder_state run/checkpoints | grep safetensors >before
    (ulimit -f 16 && expect 1 "${TRAIN[@]}" --run_dir=run)
    assert_contains stderr "ulimit -f"
    assert_json run/metrics.jsonl 'last.kind == "test"' -s
    folder_state run/checkpoints | grep safetensors | diff before -
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_as_unbroken run
}

test_nobody_reads_the_output() {
    make_unbroken
    mkfifo pipe
    # shellcheck disable=SC2094 # The one reader is there only until the writer has opened it.
    env --default-signal "${TRAIN[@]}" --run_dir=piped 3<>pipe >pipe 2>&1 3<&-
    assert_as_unbroken piped
    "${TRAIN[@]}" --run_dir=closed <&- >&- 2>&-
    assert_as_unbroken closed
    assert test ! -s closed/parxl.lock
}

test_plots_and_logs_that_cannot_be_written() {
    make_unbroken
    mkdir run
    touch run/parxl.lock run/plots run/logs
    mkdir run/training.log
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_contains stdout warning
    assert_same_file run/model.safetensors unbroken/model.safetensors
}

test_a_kept_checkpoint_is_copied_where_links_fail() {
    make_corpus
    build_faults
    start trainer "${FAULTY[@]}" FAULT_PATH=run/kept FAULT_CALL=link "${TRAIN[@]}" --run_dir=run \
        --total_steps=100000000 --checkpoint_frequency=0 --plot_frequency=0
    wait_until has_text trainer.out "saved checkpoint"
    kill -USR1 "$PID"
    wait_until has_text trainer.out "kept as"
    assert_equal "$(stat -c %h run/kept/*)" 1
    expect 0 "$PARXL" inspect run/kept/*
}

run_tests "$@"
