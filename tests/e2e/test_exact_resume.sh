#!/usr/bin/env bash
# A run that is stopped and resumed ends with the bits of one that was not.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

test_a_stop_at_every_step() {
    make_unbroken
    assert_json unbroken/metrics.jsonl 'map(select(.kind != "train") | .step) == [5, 10, 10]' -s
    for ((step = 1; step < LAST_STEP; step++)); do
        expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step="$step"
        assert_equal "$(newest_checkpoint run)" "$(checkpoint run "$step")"
        # A rerun that began at step 0 would end with the right bits too.
        assert_equal "$(grep -c 'step 0.*saved checkpoint' run/training.log)" 1
    done
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_as_unbroken run
}

test_stops_with_two_threads_and_other_state() {
    make_text long.txt
    TRAIN=("$PARXL" train long.txt "${SHORT_RUN[@]}" --threads=2 --seq_len=64 --mem_len=80
        --total_steps=4 --opt_name=nadam --tau_is_trainable --straight_through "--cutoffs=8,20")
    expect 0 "${TRAIN[@]}" --run_dir=unbroken
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=1
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=3
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_as_unbroken run
}

# The signal comes as the last step's plot is written, just before the last validation.
test_a_stop_inside_an_evaluation() {
    make_unbroken
    build_faults
    expect 143 "${FAULTY[@]}" FAULT_PATH=plots/step10.png FAULT_AT=1 FAULT_SIGNAL=15 \
        "${TRAIN[@]}" --run_dir=run
    assert_step "$(newest_checkpoint run)" "$LAST_STEP"
    assert_json run/metrics.jsonl 'map(select(.kind != "train") | .step) == [5]' -s
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_as_unbroken run
}

test_a_stop_inside_a_save() {
    make_unbroken
    build_faults
    expect 130 "${FAULTY[@]}" FAULT_PATH=step-000000004 FAULT_AT=1 FAULT_SIGNAL=2 \
        env --default-signal "${TRAIN[@]}" --run_dir=run
    assert_step "$(newest_checkpoint run)" 4
    mv run moved
    mkdir elsewhere
    (cd elsewhere && expect 0 "$PARXL" train --run_dir=../moved --threads=1 --no-ui)
    assert_as_unbroken moved
}

test_a_finished_run_is_left_as_it_is() {
    make_unbroken
    folder_state unbroken >before
    expect 0 "${TRAIN[@]}" --run_dir=unbroken
    folder_state unbroken | diff before -
}

run_tests "$@"
