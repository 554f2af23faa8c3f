#!/usr/bin/env bash
# SIGKILL at any moment loses nothing. KILLS and KILL_SEED make a longer or another trial.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

microseconds() { echo "${EPOCHREALTIME/./}"; }

# Each run is killed up to 10 times. The moments are spread over half the time of an unbroken run,
# and a checkpoint at every step puts many of them inside a save.
kill_at_random_moments() {
    local began span delay kills=0 runs=0
    began=$(microseconds)
    make_unbroken --epochs=8 --checkpoint_frequency=1 --keep_checkpoint_max=1 --plot_frequency=25 "$@"
    span=$(($(microseconds) - began))
    RANDOM=${KILL_SEED:-1}
    while ((kills < ${KILLS:-10})); do
        rm -rf run
        STATUS=137
        for ((life = 0; STATUS == 137 && life < 10; life++)); do
            delay=$((1000 + span * RANDOM / 65536))
            run timeout --foreground -s KILL "${delay}e-6" "${TRAIN[@]}" --run_dir=run
            [[ $STATUS == @(0|124|137) ]] || fail "exit $STATUS after a kill: $(cat stderr)"
            assert_lacks stdout damaged
            kills=$((kills + (STATUS == 137)))
        done
        expect 0 "${TRAIN[@]}" --run_dir=run
        assert_as_unbroken run
        assert test $((++runs)) -le $((20 * kills + 20))
    done
}

test_kills_at_random_moments() { kill_at_random_moments; }

test_kills_while_blocks_settle() {
    kill_at_random_moments --num_layers=6 --arch_settle_steps=24 --arch_lr=0.3 --target_cost=0.7 \
        --checkpoint_frequency=3
    assert_contains unbroken/training.log 'the search is over'
}

# On this validation text an early model is the best, and it is often ahead of the last checkpoint.
test_kills_of_a_run_whose_best_is_not_its_last() {
    make_text other.txt 200
    tr a-y b-z <other.txt >shifted.txt
    kill_at_random_moments --valid_file=shifted.txt --checkpoint_frequency=7 --pointer_len=0
    expect 0 "$PARXL" inspect run --json
    assert_json stdout ".step < $(newest_step run)"
}

# kill_at_calls STRIDE PATH FLAG...: kills a copy of the run in start/ at every STRIDEth call on a
# file whose path has PATH in it, and finishes it.
kill_at_calls() {
    local call
    for ((call = 1 + ${SWEEP_OFFSET:-0}; ; call += $1)); do
        rm -rf run
        cp -r start run
        run "${FAULTY[@]}" FAULT_PATH="$2" FAULT_AT="$call" FAULT_SIGNAL=9 \
            "${TRAIN[@]}" --run_dir=run "${@:3}" 2>/dev/null
        ((STATUS)) || break
        assert_equal "$STATUS" 137
        echo "killed at call $call"
        expect 0 "${TRAIN[@]}" --run_dir=run
        assert_as_unbroken run
    done
    assert test "$call" -gt $((3 * $1))
}

# SWEEP_STRIDE=1 tries every call, in this test and the next; SWEEP_OFFSET skips the first ones.
test_kills_as_the_run_ends() {
    make_unbroken
    build_faults
    expect 0 "${TRAIN[@]}" --run_dir=start --stop_at_step=$((LAST_STEP - 1))
    kill_at_calls "${SWEEP_STRIDE:-23}" run/
}

test_a_kill_before_an_old_checkpoint_is_removed() {
    make_unbroken
    build_faults
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=$((LAST_STEP - 1))
    expect 137 "${FAULTY[@]}" FAULT_PATH=checkpoints/ FAULT_CALL=unlink FAULT_SIGNAL=9 \
        "${TRAIN[@]}" --run_dir=run 2>/dev/null
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_contains stdout 'already finished'
    assert_as_unbroken run
}

# Without the flag, the rerun must find the old run whole or gone.
test_kills_while_skip_restore_clears() {
    make_unbroken
    build_faults
    cp -r unbroken start
    kill_at_calls "${SWEEP_STRIDE:-17}" run/ --skip_restore --stop_at_step=1
}

run_tests "$@"
