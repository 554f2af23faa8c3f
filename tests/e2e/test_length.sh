#!/usr/bin/env bash
# What changes a run's length while it trains: --budget_minutes, and the keys f and +.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

TRAIN=(train text.txt "${TINY[@]}" --plot_frequency=0 --log_frequency=1)

# The rows of a run's steps and scores, without what the clock gives.
rows() { jq -c 'del(.seconds, .tokens_per_second)' "$1/metrics.jsonl"; }

stored() { jq ".$2" "$1/config.json"; }

test_f_finishes_as_the_flag_does_and_survives_a_kill() {
    make_text text.txt
    local flags=("${TRAIN[@]}" --epochs=100000 --validation_frequency=1000000 --schedule=constant)
    term_start 80 24 "$PARXL" "${flags[@]}" --run_dir=run
    term_wait "run  training"
    term_keys p
    term_wait "run  paused"
    term_keys f
    term_wait "finish now?"
    term_keys q f y # the first key after f only says no
    wait_until has_text run/config.json finish_from
    wait_until has_text run/training.log "changed: finish_from 0 -> "
    term_keys c
    wait_until compgen -G 'run/kept/*.safetensors'
    kill -KILL "$(jq .pid run/status.json)"
    term_finish "signal 9"

    expect 0 "$PARXL" "${flags[@]}" --run_dir=run
    assert_contains stdout "Annealed from step"
    expect 0 "$PARXL" "${flags[@]}" --run_dir=flagged "--finish_from=$(stored run finish_from)"
    assert_same_file {run,flagged}/model.safetensors
    assert_json run/status.json '.state == "finished" and .step == .total_steps'
    assert_json run/metrics.jsonl 'map(select(.kind == "train")) | last |
        .lr <= 0.00081 and .tau < 0.13' --slurp

    expect 0 "$PARXL" "${flags[@]}" --run_dir=run
    assert_contains stdout "already finished"
    expect 0 "$PARXL" train --run_dir=run "--total_steps=$(($(newest_step run) + 50))"
    assert_matches stdout 'changed: .*finish_from [0-9]+ -> 0'
}

test_plus_in_watch_extends_a_run_for_good() {
    make_text text.txt
    local flags=("${TRAIN[@]}" --epochs=100000 --run_dir=run) steps
    start trainer "$PARXL" "${flags[@]}"
    wait_until has_text run/status.json running
    term_start 80 24 "$PARXL" watch run
    term_wait "step "
    term_keys p
    term_wait "run  paused"
    steps=$(jq .total_steps run/status.json)
    term_keys +
    term_wait "changed: total_steps 0 -> $((steps * 3 / 2))"
    kill -TERM "$PID"
    finish "$PID" 143
    expect 0 "$PARXL" "${flags[@]}" --stop_at_step=1
    assert_lacks stdout changed
    assert_json run/status.json ".total_steps == $steps * 3 / 2"
}

make_short_and_long_text() {
    make_text text.txt
    # Scoring must last some seconds, and a sanitizer makes it 15 times slower.
    if is_sanitized; then make_text long.txt 8000; else make_text long.txt 60000; fi
}

# [END_STEP=N] pause_inside_the_last_evaluation valid|test [FLAG...]
pause_inside_the_last_evaluation() {
    make_short_and_long_text
    term_start 80 24 "$PARXL" "${TRAIN[@]}" --total_steps=2 "--$1_file=long.txt" \
        --eval_batch_size=1 --eval_mem_len=2000 --run_dir=run "${@:2}"
    [[ $1 == valid ]] ||
        wait_until grep -qs "\"valid\".*\"step\": *${END_STEP:-2}\\b" run/metrics.jsonl
    term_wait evaluating
    term_keys p
    term_wait "run  paused"
}

assert_only_plus_is_served() {
    term_keys f y
    term_wait "the run is finishing already"
    assert_lacks run/metrics.jsonl "\"$1\""
    term_keys +
    wait_until has_text run/training.log "total_steps 2 -> 3"
    term_keys q
    term_finish 0
    assert_json run/status.json '.state == "stopped" and .step == 2 and .total_steps == 3'
    expect 0 "$PARXL" train --run_dir=run --threads=1 --num_eval_steps=3
    assert_contains stdout "Finished run at step 3"
}

test_plus_works_in_a_pause_inside_a_validation() {
    pause_inside_the_last_evaluation valid
    assert_only_plus_is_served valid
}

test_plus_works_during_the_test_score_after_a_late_finish() {
    pause_inside_the_last_evaluation test --finish_from=1
    assert_only_plus_is_served test
}

test_a_run_out_of_patience_declines_plus() {
    # At this rate no weight moves, so the second validation is no new best.
    pause_inside_the_last_evaluation test --total_steps=50 --validation_frequency=1 --patience=1 \
        --architecture=sf --max_lr=1e-30 --muon_lr=1e-30
    term_keys +
    term_wait "the run is out of patience"
    term_keys q
    term_finish 0
    assert_json run/status.json '.step == 2 and .total_steps == 50'
}

test_a_budget_at_its_most_epochs_declines_plus_after_a_late_finish() {
    make_short_and_long_text
    local flags=(--budget_minutes=600 --validation_frequency=1000000 --batch_size=64) steps
    expect 0 "$PARXL" "${TRAIN[@]}" "${flags[@]}" --run_dir=run --test_file=long.txt \
        --eval_batch_size=1 --eval_mem_len=2000 --total_steps=0 --stop_at_step=1
    steps=$(jq .total_steps run/status.json)
    END_STEP=$steps pause_inside_the_last_evaluation test "${flags[@]}" --total_steps=0 \
        "--finish_from=$((steps - 1))"
    term_keys +
    wait_until has_text run/training.log "the text is too small to use more time"
    term_keys q
    term_finish 0
    assert_json run/config.json '.budget_minutes == 600 and .finish_from > 0'
}

test_the_same_decisions_give_the_same_run() {
    make_text text.txt
    expect 0 "$PARXL" "${TRAIN[@]}" --run_dir=run --budget_minutes=600 --stop_at_step=20
    assert_contains stdout "the text is too small to use all of the budget"
    jq 'del(.budget_minutes)' run/config.json >first-plan.json
    # This is spent already.
    expect 0 "$PARXL" train --run_dir=run --budget_minutes=0.00001 --threads=1
    assert_contains stdout "step 23: planned anew"
    assert_contains stdout "Finished run at step 33"

    expect 0 "$PARXL" train --config=first-plan.json --run_dir=replay --log_frequency=1 \
        --threads=1 --stop_at_step=23
    expect 0 "$PARXL" train --run_dir=replay --threads=1 --total_steps=33 \
        --config=<(jq "{dropout_rate, embedding_dropout, weight_decay, arch_freeze_steps, arch_settle_steps}" \
            run/config.json)
    assert_equal "$(rows replay)" "$(rows run)"

    expect 0 "$PARXL" train --run_dir=run --budget_minutes=600 --threads=1 --stop_at_step=40
    assert_contains stdout "Stopped by --stop_at_step at step 40"
}

test_the_plan_follows_the_budget_and_given_flags_win() {
    make_text text.txt 20000
    local flags=(train text.txt --tokenizer=byte --threads=1 --stop_at_step=1 --batch_size=4)
    expect 0 "$PARXL" "${flags[@]}" --run_dir=short --budget_minutes=0.0001
    assert_contains stdout "too little of the budget is left"
    assert_json short/config.json '.num_layers == 4 and .total_steps == 10 and .num_eval_steps == 1'
    expect 0 "$PARXL" "${flags[@]}" --run_dir=given --budget_minutes=0.0001 --total_steps=77 \
        --d_model=16 --num_layers=1 --mem_len=3 --num_eval_steps=2
    assert_contains stdout "it will take longer"
    assert_json given/config.json \
        '[.total_steps, .d_model, .num_layers, .mem_len, .num_eval_steps] == [77, 16, 1, 3, 2]'
    expect 2 "$PARXL" search text.txt --budget_minutes=1
    assert_contains stderr "takes no --budget_minutes"
}

# A slice must hold a few steps, so they grow until one does on this machine.
slice_plans_anew() {
    expect 0 "$PARXL" train --run_dir=run --threads=1 "--max_minutes=$((THOUSANDTHS *= 2))e-3"
    has_text stdout "planned anew"
}

test_slices_far_shorter_than_the_budget_are_planned_anew() {
    make_text text.txt 100000
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --run_dir=run --stop_at_step=1
    expect 0 "$PARXL" train --run_dir=run --budget_minutes=6000 --epochs=1 --stop_at_step=1
    expect 0 "$PARXL" train --run_dir=run --epochs=auto --stop_at_step=1
    THOUSANDTHS=2
    wait_until slice_plans_anew
    assert_matches stdout "changed: .*total_steps 0 -> "
    expect 0 "$PARXL" train --run_dir=run --stop_at_step=1
    assert_contains stdout " 60 epochs"
}

test_a_finished_run_uses_a_budget_far_longer_than_itself() {
    make_text text.txt 1000
    local flags=(train text.txt "${TINY[@]}" --run_dir=run --plot_frequency=0)
    expect 0 "$PARXL" "${flags[@]}"
    expect 0 "$PARXL" "${flags[@]}" --budget_minutes=600
    assert_contains stdout "more than 60 epochs would only teach it by heart. The run ends in"
    assert_json run/metrics.jsonl 'map(select(.kind == "train")) | last.epoch == 60' --slurp
}

test_a_later_budget_overrules_an_earlier_length() {
    make_text text.txt 1000
    local length
    for length in --epochs=2 --total_steps=20; do
        expect 0 "$PARXL" train text.txt "${TINY[@]}" --run_dir=run --skip_restore $length
        expect 2 "$PARXL" train --run_dir=run --budget_minutes=500 $length
        assert_contains stderr "already finished"
        expect 0 "$PARXL" train --run_dir=run --budget_minutes=0.00001 --threads=1
        assert_contains stdout "too little of the budget is left"
        expect 0 "$PARXL" train --run_dir=run --budget_minutes=600 --threads=1 --stop_at_step=1
        assert_contains stdout " 60 epochs, "
    done
}

test_a_budget_says_what_keeps_it_from_being_used() {
    make_text text.txt
    expect 0 "$PARXL" "${TRAIN[@]}" --run_dir=run --epochs=100 --budget_minutes=1e-6 --stop_at_step=20
    expect 0 "$PARXL" train --run_dir=run --budget_minutes=600 --threads=1 --stop_at_step=1
    assert_contains stdout " 60 epochs, "
    expect 0 "$PARXL" train --run_dir=run --finish_from=100 --threads=1 --stop_at_step=1
    assert_contains stdout "--finish_from=0 gives it all of the budget"
}

test_an_overrun_is_not_charged_to_a_larger_budget() {
    make_text text.txt 300
    build_faults
    start trainer "${FAULTY[@]}" FAULT_CLOCK=clock "$PARXL" "${TRAIN[@]}" --run_dir=run \
        --epochs=1000000 --budget_minutes=60 --validation_frequency=1000000 --batch_size=16
    wait_until grep -qs '"epoch": *61\b' run/metrics.jsonl
    truncate -s 10000 clock
    kill -TERM "$PID"
    finish "$PID" 143
    expect 0 "$PARXL" train --run_dir=run --budget_minutes=90 --threads=1 --stop_at_step=1
    assert_matches stdout 'budget: (29|30)m.* of 1h 30m left'
}

test_a_derived_run_suits_its_dropout_to_a_new_budget() {
    make_text text.txt
    expect 0 "$PARXL" "${TRAIN[@]}" --run_dir=run --total_steps=10
    expect 0 "$PARXL" train --derive_from=run --budget_minutes=600 --threads=1 --stop_at_step=1
    assert_json run/config.json '.dropout_rate == 0'
    assert_json run-derived/config.json '.dropout_rate > 0 and .embedding_dropout > 0'
}

test_shuffled_stretches_grow_with_the_memory() {
    make_text text.txt
    expect 0 "$PARXL" "${TRAIN[@]}" --run_dir=run --mem_len=80 --stop_at_step=1
    assert_json run/config.json '.shuffle_segments * .seq_len == 8 * .mem_len'
    expect 0 "$PARXL" "${TRAIN[@]}" --run_dir=given --mem_len=80 --stop_at_step=1 --shuffle_segments=2
    assert_json given/config.json '.shuffle_segments == 2'
}

test_a_finish_in_the_past_is_refused() {
    make_text text.txt
    expect 0 "$PARXL" "${TRAIN[@]}" --run_dir=run --stop_at_step=30
    expect 2 "$PARXL" train --run_dir=run --finish_from=5
    assert_contains stderr "Give --finish_from=30 to finish now"
    expect 0 "$PARXL" train --run_dir=run --finish_from=30 --threads=1
    assert_contains stdout "Finished run at step 40"
}

run_tests "$@"
