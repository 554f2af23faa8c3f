#!/usr/bin/env bash
# A bad run is never called good, and the run folder gives one answer.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

RUN=(text.txt --run_dir=run "${TINY[@]}" --plot_frequency=0 --num_eval_steps=2 --no-ui)
GENTLE=(--max_lr=0.003 --muon_lr=0.003)

last_valid() { jq -s 'map(select(.kind == "valid")) | last.perplexity' "$1/metrics.jsonl"; }

# Random letters, which can only be learned by heart.
make_names() {
    awk 'BEGIN { for (i = 1; i <= 1050; i++) {
        state = (state * 48271 + 11) % 2147483647
        printf "%s%s", substr("abcdefghijklmnop", 1 + int(state / 7) % 16, 1), i % 7 ? "" : "\n" } }' >names.txt
    head -n 100 names.txt >text.txt
    tail -n 50 names.txt >valid.txt
    RUN+=(--valid_file=valid.txt --num_eval_steps=0)
    RUN+=(--d_model=32 --architecture=sf --dropout_rate=0 --weight_decay=0 --validation_frequency=100)
}

assert_blown_up() {
    assert_matches stderr 'diverged at step [0-9]+'
    assert_lacks stdout Finished
    assert_lacks stdout 'inf, the best'
    assert_missing run/model.safetensors
    assert_json run/status.json '.state == "failed" and .health == "blown up"'
}

test_a_blow_up_under_each_optimizer_fails_and_a_lower_rate_carries_on() {
    make_text text.txt
    local name flags
    for name in sgd adam adamw adamax nadam adagrad adadelta rmsprop ftrl muon; do
        flags=("${RUN[@]}" "--opt_name=$name" --total_steps=110 --checkpoint_frequency=25 --architecture=sf)
        rm -rf run
        expect 1 "$PARXL" train "${flags[@]}" "--max_lr=$([[ $name == adadelta ]] && echo 1e6 || echo 100)" --muon_lr=100
        assert_blown_up
        assert_contains stderr 'run/checkpoints/step-000000000.safetensors'
        expect 0 "$PARXL" train "${flags[@]}" "${GENTLE[@]}"
        assert_contains stdout 'resuming run from step 0'
        assert_json run/metrics.jsonl 'all(.loss < 6)' -s
    done
}

test_a_run_that_ends_while_it_is_blown_up_fails() {
    make_text text.txt
    expect 1 "$PARXL" train "${RUN[@]}" --total_steps=8 --opt_name=adam --max_lr=10
    assert_blown_up
}

test_patience_does_not_make_a_blow_up_a_finish() {
    make_text text.txt
    RUN+=(--total_steps=300 --validation_frequency=10)
    expect 0 "$PARXL" train "${RUN[@]}" --stop_at_step=100
    expect 1 "$PARXL" train "${RUN[@]}" --max_lr=5 --muon_lr=5 --patience=2
    assert_blown_up
}

test_the_last_sound_checkpoint_is_never_pruned() {
    make_text text.txt
    RUN+=(--total_steps=300 --checkpoint_frequency=2 --keep_checkpoint_max=2 --opt_name=adam
        --validation_frequency=300)
    expect 0 "$PARXL" train "${RUN[@]}" --stop_at_step=100 --checkpoint_frequency=0
    expect 0 "$PARXL" train "${RUN[@]}" --max_lr=80 --stop_at_step=120
    assert_contains stdout 'The loss has been blown up since step 102'
    assert_equal "$(cd run/checkpoints && echo *)" "$(echo step-000000{100,118,120}.safetensors)"
    cp -r run stopped
    expect 2 "$PARXL" train --run_dir=stopped --max_lr=0.003 --d_model=32
    assert_equal "$(newest_step stopped)" 120
    expect 1 "$PARXL" train --run_dir=run
    assert_blown_up
    assert_contains stderr 'blew up at step 102'
    assert_equal "$(newest_step run)" 100
    local run
    for run in run stopped; do
        expect 0 "$PARXL" train --run_dir=$run --max_lr=0.003 --checkpoint_frequency=0 --threads=1
        assert_contains stdout "resuming $run from step 100"
    done
    assert_same_file run/model.safetensors stopped/model.safetensors
    assert_json run/metrics.jsonl 'all(.loss < 4)' -s
}

test_spikes_of_noise_and_the_presets_are_sound() {
    make_text text.txt
    expect 0 "$PARXL" train "${RUN[@]}" --total_steps=600 --gumbel_scale=2 --tau_end=0.05 \
        --dropout_rate=0
    assert_json run/metrics.jsonl 'any(.kind == "train" and .step > 300 and .loss_max > 1.4 * .loss)' -s
    assert_json run/status.json '.health != "blown up"'
    local preset
    for preset in base original; do
        expect 0 "$PARXL" train "${RUN[@]}" --total_steps=120 --preset=$preset --run_dir=$preset
    done
}

test_a_run_that_learns_nothing_says_so() {
    make_text text.txt
    expect 0 "$PARXL" train "${RUN[@]}" --total_steps=110 --max_lr=1e-9 --muon_lr=1e-9
    assert_matches stdout 'Warning +The model does no better than counting'
    assert_lacks stdout 'train for longer'
}

test_overfitting_is_named_and_gets_advice_that_fits() {
    make_names
    expect 0 "$PARXL" train "${RUN[@]}" --total_steps=600
    local best
    best=$("$PARXL" inspect run --json | jq .step)
    assert_matches stdout "^warning: step [0-9]+: Overfitted since step $best:"
    assert_matches stdout "Warning +Overfitted since step $best:"
    assert_lacks stdout 'train for longer'
    assert_json run/status.json '.health == "overfitting"'
    expect 0 bash -c "\"\$PARXL\" $(grep -o 'train --config.*' stdout) --threads=1"
    assert_equal "$(jq -n "$(last_valid run-short) < $(last_valid run)")" true
    expect 0 "$PARXL" train --run_dir=run
    assert_matches stdout "Warning +Overfitted since step $best:"
    expect 0 "$PARXL" train --run_dir=run --total_steps=601 --embedding_dropout=0.01 --threads=1
    assert_contains stdout "then a higher --embedding_dropout"
}

test_patience_finishes_a_run_and_resumes_exactly() {
    make_names
    RUN+=(--total_steps=2000 --patience=2)
    expect 0 "$PARXL" train "${RUN[@]}" --run_dir=whole
    assert_matches stdout 'Ended early +2 validations'
    local last=$(($("$PARXL" inspect whole --json | jq .step) + 200))
    assert_step whole/model.safetensors $last
    assert_json whole/status.json '.state == "finished"'
    expect 0 "$PARXL" train "${RUN[@]}" --stop_at_step=$((last - 50))
    expect 0 "$PARXL" train "${RUN[@]}"
    assert_same_file "$(newest_checkpoint run)" "$(newest_checkpoint whole)"
    expect 0 "$PARXL" train "${RUN[@]}"
    assert_contains stdout 'already finished'
    expect 0 "$PARXL" train "${RUN[@]}" --patience=3
    assert_step run/model.safetensors $((last + 100))
}

test_a_rate_that_rises_again_is_no_trouble_until_the_end() {
    make_text text.txt 60000
    local flags=(train text.txt "${TINY[@]}" --architecture=sf --validation_frequency=100
        --pointer_len=0 --plot_frequency=0 --max_lr=0.03 --muon_lr=0.05 --run_dir=run)
    expect 0 "$PARXL" "${flags[@]}" --total_steps=1000
    cp -r run spoiled
    expect 0 "$PARXL" "${flags[@]}" --total_steps=2000 --stop_at_step=1050
    expect 0 "$PARXL" "${flags[@]}" --total_steps=2000 --stop_at_step=1101 --patience=1
    assert_json run/metrics.jsonl 'map(select(.kind == "valid").loss) | .[-1] > .[-2] + 0.05' -s
    assert_lacks stdout 'since step'
    assert_contains stdout 'Stopped by --stop_at_step'

    expect 0 "$PARXL" "${flags[@]}" --run_dir=spoiled --total_steps=1100 --schedule=constant
    assert_matches stdout 'Warning +Worse since step 1,000:'
}

test_cheap_scores_come_early_and_an_inherited_model_gets_one_at_once() {
    make_text text.txt
    RUN+=(--pointer_len=0)
    expect 0 "$PARXL" train "${RUN[@]}" --total_steps=64 --patience=1
    assert_json run/metrics.jsonl 'map(select(.kind == "partial").step) == [4, 8, 16, 32, 48]' -s
    assert_step run 64
    expect 0 "$PARXL" train "${RUN[@]}" --total_steps=2 --init_checkpoint=run --run_dir=tuned
    assert_json tuned/metrics.jsonl "first | .kind == \"partial\" and .step == 0 and
        (.perplexity / $(last_valid run) - 1 | fabs) < 1e-5" -s
    expect 0 "$PARXL" train "${RUN[@]}" --total_steps=64 --log_frequency=32 --init_checkpoint=run --run_dir=plain
    assert_json plain/metrics.jsonl 'map(.kind) == ["train", "train", "valid"]' -s
}

test_a_removed_folder_gets_all_its_files_again() {
    make_text text.txt
    start trainer "$PARXL" train "${RUN[@]}" --total_steps=10000000 --validation_frequency=5 \
        --max_lr=1e-30 --muon_lr=1e-30 --architecture=f
    wait_until has_text trainer.out 'step 10: validation'
    mv run moved
    kill -TERM "$PID"
    finish "$PID" 143
    assert_same_file run/best.safetensors moved/best.safetensors
    assert_same_file run/config.json moved/config.json
    assert_same_file run/tokens-train.cache moved/tokens-train.cache
}

test_a_run_that_goes_back_has_one_best_model() {
    make_text text.txt
    RUN+=(--checkpoint_frequency=30 --validation_frequency=30 --keep_checkpoint_max=9)
    expect 0 "$PARXL" train "${RUN[@]}" --total_steps=150
    cp run/best.safetensors abandoned
    rm run/checkpoints/step-000000{060,090,120,150}.safetensors
    expect 0 "$PARXL" train "${RUN[@]}" --total_steps=60
    assert_step run 60
    assert_same_file run/kept/best-step-000000150.safetensors abandoned
    assert_lacks stdout 'Best model'
    expect 0 "$PARXL" watch run --once
    assert_contains stdout "best $(printf %.2f "$(last_valid run)")"
}

test_a_damaged_final_model_is_written_again() {
    make_unbroken
    cp -r unbroken run
    truncate -s -9 run/model.safetensors
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_same_file run/model.safetensors unbroken/model.safetensors
}

test_keeping_every_checkpoint_opens_none_of_them() {
    make_corpus
    TRAIN+=(--run_dir=run --checkpoint_frequency=1 --keep_checkpoint_max=1000000)
    expect 0 "${TRAIN[@]}" --stop_at_step=4
    build_faults
    expect 0 "${FAULTY[@]}" FAULT_PATH=run/checkpoints FAULT_LOG=calls FAULT_READS=1 "${TRAIN[@]}"
    assert_contains calls step-000000009.safetensors
    refute grep -E 'step-00000000[0-3]' calls
}

test_a_resume_keeps_the_passes_of_a_batch() {
    make_unbroken --gradient_accumulation_steps=3
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=4
    expect 0 "$PARXL" train --run_dir=run --threads=1
    assert_same_file run/model.safetensors unbroken/model.safetensors
}

test_max_lr_does_not_move_the_other_rates_under_the_transformer_schedule() {
    make_text text.txt
    RUN+=(--schedule=transformer --total_steps=6 --arch_freeze_steps=0)
    expect 0 "$PARXL" train "${RUN[@]}" --max_lr=0.1 --run_dir=high
    expect 0 "$PARXL" train "${RUN[@]}" --max_lr=0.01
    assert_contains stdout 'warning: --max_lr=0.01 has no effect under --schedule=transformer'
    assert_equal "$(last_valid run)" "$(last_valid high)"
}

test_flags_that_do_less_than_they_seem_to_are_named() {
    make_text text.txt
    RUN+=(--total_steps=2 --skip_restore)
    expect 0 "$PARXL" train "${RUN[@]}" --cutoffs=12 --proj_dims=4
    assert_contains stdout 'warning: --proj_dims=4 has no effect with tied embeddings'
    expect 0 "$PARXL" train "${RUN[@]}" --architecture=sf --arch_lr=0.1 --distill_alpha=0.9 --epochs=3
    for flag in arch_lr=0.1 distill_alpha=0.9 epochs=3; do assert_contains stdout "warning: --$flag has no effect"; done
    expect 0 "$PARXL" train "${RUN[@]}" "${GENTLE[@]}" --run_dir=other --total_steps=4
    assert_lacks stdout 'warning: --'
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --total_steps=2 --teacher=other
    expect 2 "$PARXL" train text.txt --teacher=run
    assert_matches stderr 'add no steps: teacher .*/other -> .*/run'
    expect 2 "$PARXL" train text.txt --block_size=8
    assert_contains stderr 'Did you mean --seq_len?'
}

run_tests "$@"
