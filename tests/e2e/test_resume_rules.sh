#!/usr/bin/env bash
# What a rerun may change, what it may not, and what it finds again.
source "$(dirname "$0")/lib.sh"

RUN=(text.txt --run_dir=run "${TINY[@]}" --total_steps=12)

begin_run() {
    make_text text.txt
    expect 0 "$PARXL" train "${RUN[@]}" "$@" --stop_at_step=5
}

test_every_optimizer_resumes_exactly() {
    make_text text.txt
    local name flags
    for name in sgd Adam ADAMW adamax nadam adagrad adadelta rmsprop ftrl muon; do
        flags=("${RUN[@]}" --opt_name="$name" --dropout_rate=0.1 --tau_is_trainable --cutoffs=9)
        expect 0 "$PARXL" train "${flags[@]}" --run_dir="whole-$name"
        expect 0 "$PARXL" train "${flags[@]}" --run_dir="$name" --stop_at_step=5
        expect 0 "$PARXL" train --run_dir="$name" --threads=1
        assert_same_file {whole-,}"$name/model.safetensors"
        assert_same_file {whole-,}"$name/best.safetensors"
    done
}

test_a_moved_run_resumes_from_anywhere_without_its_text() {
    begin_run
    expect 0 "$PARXL" train "${RUN[@]}" --run_dir=whole
    mkdir elsewhere
    mv run elsewhere/moved
    rm text.txt
    cd elsewhere
    expect 0 "$PARXL" train --run_dir=moved/ --threads=1
    assert_same_file ../whole/model.safetensors moved/model.safetensors
}

test_the_same_request_is_never_a_change() {
    make_text text.txt
    local flags=(--run_dir="$PWD/run" --d_model=16 --d_ffn=32 --num_layers=1 --seq_len=8
        --tokenizer=word --vocab_size=9000 --cutoffs=auto --epochs=auto --eval_mem_len=auto)
    expect 0 "$PARXL" train text.txt "${flags[@]}" --stop_at_step=2
    cp run/config.json first.json
    expect 0 "$PARXL" train text.txt "${flags[@]}" --stop_at_step=3
    assert_lacks stdout changed
    mkdir below
    (cd below && expect 0 "$PARXL" train ../text.txt "${flags[@]}" --stop_at_step=4)
    expect 0 "$PARXL" train --run_dir=run --config=first.json --stop_at_step=5
    expect 0 "$PARXL" train ./text.txt "${flags[@]}" --stop_at_step=6
    assert_lacks run/training.log changed
    assert_same_file first.json run/config.json
    assert_file run/checkpoints/step-000000006.safetensors
}

test_changes_that_state_cannot_survive_are_refused() {
    begin_run
    local before change
    before=$(folder_state run)
    for change in d_model:16:32 num_layers:2:3 batch_size:4:2 seq_len:8:4 mem_len:8:0 seed:0:1 \
        opt_name:muon:sgd tokenizer:byte:word cutoffs:none:30 'architecture:(none):sf'; do
        IFS=: read -r name old new <<<"$change"
        expect 2 "$PARXL" train "${RUN[@]}" "--$name=$new"
        assert_contains stderr "$name=$old"
        assert_contains stderr "$name=$new"
        assert_contains stderr --skip_restore
        assert_contains stderr --model_name
    done
    expect 2 "$PARXL" train "${RUN[@]}" --teacher=run
    expect 2 "$PARXL" train "${RUN[@]}" --init_checkpoint=run
    expect 2 "$PARXL" train "${RUN[@]}" --total_steps=3
    expect 1 "$PARXL" train txet.txt --run_dir=run
    assert_contains stderr 'txet.txt: No such file'
    assert_equal "$(folder_state run)" "$before"
    make_text text.txt 4000 2
    expect 2 "$PARXL" train "${RUN[@]}"
    assert_contains stderr text.txt
}

test_other_changes_are_applied_announced_and_kept() {
    begin_run --schedule=constant --max_lr=0.001 --log_frequency=1
    expect 0 "$PARXL" train --run_dir=run --max_lr=0.002 --stop_at_step=7
    assert_contains stdout 'max_lr 0.001 -> 0.002'
    assert_matches stdout 'lr 0.001 -> 0.002, tau [0-9.]+ -> [0-9.]+'
    expect 0 "$PARXL" train --run_dir=run
    assert_json run/config.json '.max_lr == 0.002'
    assert_json run/metrics.jsonl 'map(select(.kind == "train" and .step > 4).lr * 1000 | round)
        == [1, 2, 2, 2, 2, 2, 2, 2]' -s
}

test_a_finished_run_stays_as_it_is_unless_steps_are_added() {
    make_text text.txt 1000
    expect 0 "$PARXL" train "${RUN[@]}"
    local before
    before=$(folder_state run)
    expect 0 "$PARXL" train "${RUN[@]}"
    assert_contains stdout 'already finished'
    expect 2 "$PARXL" train "${RUN[@]}" --total_steps=6
    assert_contains stderr --model_name
    assert_equal "$(folder_state run)" "$before"

    expect 0 "$PARXL" train --run_dir=run --epochs=2
    assert_json run/metrics.jsonl 'map(select(.kind == "train")) | last.epoch == 2' -s
    expect 0 "$PARXL" inspect run/model.safetensors --json
    assert_json stdout '.step > 50'
}

test_a_lost_final_model_is_written_again() {
    make_text text.txt
    expect 0 "$PARXL" train "${RUN[@]}" --test_file=text.txt
    mv run/model.safetensors first.safetensors
    cp run/metrics.jsonl first.jsonl
    expect 0 "$PARXL" train --run_dir=run
    assert_same_file first.safetensors run/model.safetensors
    assert_same_file first.jsonl run/metrics.jsonl
}

test_a_best_model_that_cannot_be_written_is_tried_again() {
    begin_run
    expect 0 "$PARXL" train "${RUN[@]}" --run_dir=whole
    mkdir -p run/best.safetensors/obstacle
    expect 1 "$PARXL" train --run_dir=run --threads=1
    assert_contains stderr best.safetensors
    rm -r run/best.safetensors
    expect 0 "$PARXL" train --run_dir=run --threads=1
    assert_same_file whole/best.safetensors run/best.safetensors
    assert_matches stdout 'warning: best.safetensors, of step [0-9]+, is missing'
}

test_skip_restore_starts_afresh_but_not_after_a_mistake() {
    begin_run --max_lr=0.5
    echo mine >run/notes.txt
    expect 2 "$PARXL" train "${RUN[@]}" --skip_restore --cutoffs=999
    assert_file run/checkpoints/step-000000005.safetensors
    expect 0 "$PARXL" train "${RUN[@]}" --skip_restore --d_model=8
    expect 0 "$PARXL" train "${RUN[@]}" --run_dir=fresh --d_model=8
    assert_same_file fresh/model.safetensors run/model.safetensors
    assert_missing run/checkpoints/step-000000005.safetensors
    assert_file run/notes.txt
}

test_skip_restore_alone_says_how_to_keep_the_settings() {
    begin_run --max_lr=0.5
    expect 2 "$PARXL" train --run_dir=run --skip_restore
    assert_contains stderr --config=RUN/config.json
    expect 0 "$PARXL" train --run_dir=run --skip_restore --config=run/config.json --stop_at_step=2
    assert_equal "$(newest_step run)" 2
    assert_json run/config.json '.max_lr == 0.5'
}

test_skip_restore_spares_the_model_that_the_run_learns_from() {
    local flag source before
    begin_run --validation_frequency=2
    ln -s run/best.safetensors link.safetensors
    before=$(folder_state run)
    for flag in teacher init_checkpoint derive_from; do
        for source in run link.safetensors run/checkpoints/step-000000005.safetensors; do
            expect 2 "$PARXL" train "${RUN[@]}" --skip_restore "--$flag=$source"
            assert_contains stderr '--skip_restore would remove'
        done
    done
    assert_equal "$(folder_state run)" "$before"

    mkdir run/kept
    ln run/checkpoints/step-000000005.safetensors run/kept/
    expect 0 "$PARXL" train "${RUN[@]}" --skip_restore --stop_at_step=2 \
        --teacher=run/kept/step-000000005.safetensors
    expect 0 "$PARXL" train --run_dir=run
}

test_a_run_folder_is_not_taken_for_a_text() {
    begin_run
    expect 2 "$PARXL" train run
    assert_contains stderr 'parxl train --run_dir=run'
    assert_missing runs
}

test_a_run_may_live_inside_its_corpus_but_not_be_it() {
    mkdir texts
    make_text texts/one.txt
    local flags=("${RUN[@]:1}")
    expect 2 "$PARXL" train texts "${flags[@]}" --run_dir=./texts/
    assert_contains stderr 'both the data and the run folder'
    expect 2 "$PARXL" train texts/one.txt "${flags[@]}" --valid_file=texts --run_dir=texts
    assert_equal "$(ls -A texts)" one.txt
    expect 0 "$PARXL" train texts "${flags[@]}" --run_dir=texts/run --stop_at_step=5
    expect 0 "$PARXL" train texts "${flags[@]}" --run_dir=texts/run
    assert_contains stdout 'from step 5'
}

run_tests "$@"
