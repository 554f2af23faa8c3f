#!/usr/bin/env bash
# Wherever memory or threads run short, parxl says so or does without, and the run is unharmed.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

STRIDE=${STRIDE:-41}

# refuse_in_turn CALL STRIDE: trains copies of start/, or new runs without it, and counts in FAILURES
# those that could not go on.
refuse_in_turn() {
    local number
    build_faults shortage
    for ((number = 1, FAILURES = 0; ; number += $2)); do
        rm -rf run refused
        [[ ! -d start ]] || cp -r start run
        run "${FAULTY[@]}" SHORTAGE_CALL="$1" SHORTAGE_AT=$number SHORTAGE_LOG=refused \
            "${TRAIN[@]}" --run_dir=run
        [[ -f refused ]] || break
        if ((STATUS != 0)); then
            ((++FAILURES))
            assert_equal "request $number: exit $STATUS" "request $number: exit 1"
            assert_matches stderr '^parxl: .*(memory|thread)'
            expect 0 "${TRAIN[@]}" --run_dir=run
        fi
        assert_same_file run/model.safetensors unbroken/model.safetensors
        assert_equal "$(find run -name '*.damaged' -o -name '*.parxl-tmp')" ""
    done
    assert_equal "$STATUS" 0
}

test_memory_runs_short_in_a_new_run() {
    make_unbroken --tokenizer=word --batch_size=1 --total_steps=2 --plot_frequency=0
    refuse_in_turn alloc "$STRIDE"
    assert test "$FAILURES" -gt 0
}

test_memory_runs_short_in_a_resume() {
    make_unbroken --total_steps=2 --plot_frequency=0
    expect 0 "${TRAIN[@]}" --run_dir=start --stop_at_step=1
    refuse_in_turn alloc "$STRIDE"
    assert test "$FAILURES" -gt 0
}

test_each_thread_fails_to_start() {
    make_unbroken --total_steps=2 --threads=2
    refuse_in_turn pthread_create 1
    assert test "$FAILURES" -ge 3 # the log's, the output's and a worker
}

run_tests "$@"
