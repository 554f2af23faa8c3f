#!/usr/bin/env bash
# The score that is shown is that of the model delivered, and no ordinary act loses a good model.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

SMALL=("${TINY[@]}" --architecture=sf --plot_frequency=0 --no-ui)
CLASSIFY=(--objective=classify "${SMALL[@]}" --mem_len=0 --seq_len=48 --batch_size=8)

# make_names FILE LETTERS SEED: random letters, which can only be learned by heart.
make_names() {
    awk -v letters="$2" -v state="$3" 'BEGIN { for (i = 1; i <= letters; i++) {
        state = (state * 48271 + 11) % 2147483647
        printf "%s%s", substr("abcdefghijklmnop", 1 + int(state / 7) % 16, 1), i % 7 ? "" : "\n" } }' >"$1"
}

# Its best model is that of step 50, far ahead of the later ones.
make_overfitting() {
    mkdir names
    make_names names/train.txt 700 1
    make_names names/valid.txt 700 2
    make_names names/test.txt 700 3
    TRAIN=("$PARXL" train names "${SMALL[@]}" --d_model=32 --dropout_rate=0 --weight_decay=0
        --validation_frequency=50 --total_steps=600 --run_dir=run)
}

# make_table FILE BYTES SEED AWK_LABEL
make_table() {
    make_text lines "$2" "$3"
    awk 'BEGIN { print "text,label" } { print $0 "," '"$4"' }' lines >"$1"
}

field_of() { "$PARXL" "${@:2}" --json 2>/dev/null | jq "$1"; }

test_every_place_gives_the_test_score_of_the_model_delivered() {
    make_overfitting
    expect 0 "${TRAIN[@]}"
    mv stdout summary
    local loss shown step
    step=$(field_of .step inspect run)
    loss=$(field_of .loss eval run names/test.txt)
    shown=$(printf %.2f "$(jq -n "$loss | exp")")
    assert_equal "$(jq -n "$(field_of .loss eval run/model.safetensors names/test.txt) > $loss + 0.1")" true
    assert_matches summary "Best model +that of step $step,"
    assert_matches summary "Test +perplexity $shown"
    expect 0 "$PARXL" compare run --json
    assert_near stdout '.[0] | .test_loss, .best_step' "$loss, $step"
    assert_near run/metrics.jsonl '.[] | select(.kind == "test") | .loss, .best_step' "$loss, $step" -s
    expect 0 "$PARXL" train --run_dir=run
    assert_matches stdout "Test +perplexity $shown"
    cp run/best.safetensors alone.safetensors
    expect 0 "$PARXL" export alone.safetensors best
    assert_matches best/README.md "^\| Test \| [0-9.]+ \| $shown "
    expect 0 "$PARXL" export run/model.safetensors last
    assert_lacks last/README.md "| Test |"
}

# One training label in three is wrong, and the model learns those by heart too.
test_a_few_validation_rows_do_not_displace_the_annealed_model() {
    mkdir noisy
    # shellcheck disable=SC2016
    make_table noisy/train.csv 4000 1 '(NR % 3 ? $4 : "sees")'
    # shellcheck disable=SC2016
    make_table noisy/valid.csv 280 2 '(NR % 3 ? $4 : "hides")'
    # shellcheck disable=SC2016
    make_table noisy/test.csv 4000 3 '$4'
    expect 0 "$PARXL" train noisy "${CLASSIFY[@]}" --tokenizer=word --epochs=30 --token_dropout=0 --run_dir=run
    mv stdout summary
    assert_json run/metrics.jsonl 'map(select(.kind == "valid")) |
        (map(.loss) | min) < last.loss - 0.1 and last.best_step == last.step' -s
    assert_equal "$(field_of .step inspect run)" "$(newest_step run)"
    assert_matches summary "Test +accuracy $(printf %.1f "$(field_of '100 * .accuracy' eval run noisy/test.csv)")%"
    expect 0 "$PARXL" watch run --once
    assert_contains stdout "best $(printf %.3f "$(field_of .loss inspect run)")"
}

test_a_flag_that_cannot_apply_is_refused() {
    make_text text.txt
    local flags=(train text.txt "${SMALL[@]}" --total_steps=20) before
    expect 0 "$PARXL" "${flags[@]}" --muon_lr=0.005
    before=$(folder_state runs/text)
    expect 2 "$PARXL" "${flags[@]}" --muon_lr=0.02
    assert_matches stderr 'muon_lr 0.005 -> 0.02.*--model_name'
    assert_equal "$(folder_state runs/text)" "$before"
    expect 0 "$PARXL" "${flags[@]}" --muon_lr=0.005

    expect 0 "$PARXL" "${flags[@]}" --run_dir=other --stop_at_step=10
    expect 2 "$PARXL" "${flags[@]}" --run_dir=other --total_steps=10
    assert_contains stderr --finish_from=10
    expect 0 "$PARXL" "${flags[@]}" --run_dir=tuned --init_checkpoint=runs/text --stop_at_step=1
    expect 2 "$PARXL" "${flags[@]}" --run_dir=tuned --init_checkpoint=other
    mkdir moved
    mv runs moved
    expect 0 "$PARXL" "${flags[@]}" --run_dir=tuned --init_checkpoint=moved/runs/text
    expect 2 "$PARXL" "${flags[@]}" --run_dir=masked --mask_prob=0.2
    assert_missing masked
}

test_compare_marks_a_run_whose_recipe_changed() {
    make_text text.txt
    local flags=(train text.txt "${SMALL[@]}" --total_steps=20)
    expect 0 "$PARXL" "${flags[@]}" --run_dir=runs/plain --stop_at_step=10
    expect 0 "$PARXL" "${flags[@]}" --run_dir=runs/plain --patience=5
    expect 0 "$PARXL" "${flags[@]}" --run_dir=runs/changed --patience=5 --seed=1 --max_lr=0.001 --stop_at_step=10
    expect 0 "$PARXL" train --run_dir=runs/changed --max_lr=0.008
    expect 0 "$PARXL" compare runs --json
    assert_json stdout 'map({(.name): .changed_at}) | add == {"plain": null, "changed": 10}'
    expect 0 "$PARXL" compare runs
    assert_matches stdout '^changed .* changed at 10$'
}

test_one_flag_moves_the_rate_of_every_weight() {
    make_text text.txt
    local flags=(train text.txt "${SMALL[@]}" --total_steps=20 --stop_at_step=8)
    expect 0 "$PARXL" "${flags[@]}" --run_dir=one --learning_rate=0.001
    expect 0 "$PARXL" "${flags[@]}" --run_dir=both --max_lr=0.001 --muon_lr=0.0025
    assert_same_file {one,both}/config.json
    expect 0 "$PARXL" watch one --once
    assert_matches stdout 'lr 1.0e-03/2.5e-03'
    expect 0 "$PARXL" train --config=one/config.json --run_dir=copy --max_lr=0.002 --stop_at_step=1
    expect 0 "$PARXL" train --run_dir=both --max_lr=0.002
    assert_json both/config.json '.muon_lr == 0.005'
    assert_json copy/config.json '.muon_lr == 0.005'
    expect 0 "$PARXL" "${flags[@]}" --run_dir=apart --max_lr=0.001 --muon_lr=0.03
    assert_json apart/config.json '.muon_lr == 0.03'
}

test_a_classifier_that_only_names_the_commonest_label_says_so() {
    make_table rare.csv 20000 1 '(NR % 15 ? "common" : "rare")'
    expect 0 "$PARXL" train rare.csv "${CLASSIFY[@]}" --total_steps=30 --run_dir=run
    assert_matches stdout 'Warning +The model is no better than always naming the commonest'
    assert_json run/status.json '.health == "not learning"'
}

test_eval_counts_the_texts_with_unseen_labels() {
    # shellcheck disable=SC2016
    make_table known.csv 8000 1 '$4'
    # shellcheck disable=SC2016
    make_table half.csv 2000 2 '(NR % 2 ? $4 : "new")'
    expect 0 "$PARXL" train known.csv "${CLASSIFY[@]}" --tokenizer=word --epochs=4 --run_dir=run
    assert_lacks stdout 'no better than'
    expect 0 "$PARXL" eval run half.csv --json
    assert_json stdout "[.unseen_labels, .tokens] == [$(grep -c ,new half.csv), $(tail -n +2 half.csv | grep -vc ,new)]"
    expect 0 "$PARXL" inspect run
    assert_contains stdout label_smoothing=
    refute grep -E 'mem_len|disc_weight|cutoffs' stdout
}

test_the_best_model_stays_when_the_validation_changes() {
    make_overfitting
    expect 0 "${TRAIN[@]}" --stop_at_step=420
    local step flag
    step=$(field_of .step inspect run)
    assert test "$step" -lt 400
    cp -r run stopped
    for flag in --eval_batch_size=5 --valid_file=names/test.txt; do
        rm -r run
        cp -r stopped run
        expect 0 "${TRAIN[@]}" $flag
        assert_step run "$step"
        mv stdout inspected
        expect 0 "$PARXL" eval run "names/$([[ $flag == *test* ]] && echo test || echo valid).txt" --json
        assert_near inspected .loss "$(jq .loss stdout)"
        assert_near run/metrics.jsonl 'map(select(.kind == "valid")) | last | .best_step, .best_loss' \
            "$step, $(jq .loss stdout)" -s
    done
}

# The test text is scored with the best model's weights in the place of the run's own.
test_scoring_the_best_model_leaves_training_as_it_was() {
    make_overfitting
    expect 0 "${TRAIN[@]}" --total_steps=300
    expect 0 "${TRAIN[@]}" --total_steps=320
    rm names/test.txt
    expect 0 "${TRAIN[@]}" --total_steps=300 --run_dir=untested
    expect 0 "${TRAIN[@]}" --total_steps=320 --run_dir=untested
    assert_same_file {run,untested}/checkpoint_metrics.tsv
}

test_no_output_replaces_a_file_of_another_kind() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt "${SMALL[@]}" --total_steps=2 --run_dir=run
    local file
    for file in text.txt run/model.safetensors; do
        cp $file before
        expect 2 "$PARXL" compare run --plot $file
        expect 2 "$PARXL" embed run text.txt --npy $file
        assert_same_file $file before
    done
    for _ in 1 2; do
        expect 0 "$PARXL" compare run --plot runs.png
        expect 0 "$PARXL" embed run text.txt --npy vectors.npy
    done
}

test_a_search_keeps_its_good_copy_of_the_winner() {
    make_text text.txt
    local search=("$PARXL" search text.txt "${TINY[@]}" --total_steps=6 --seeds=1 --plot_frequency=0 --run_dir=search)
    expect 0 "${search[@]}"
    cp search/best.safetensors good
    flip_bit "search/$(jq -r .winner_run search/search.json)/best.safetensors" 9000
    expect 0 "${search[@]}"
    assert_same_file search/best.safetensors good
}

test_a_longer_run_is_regularised_for_its_length() {
    make_text text.txt 1000
    local flags=(train text.txt "${SMALL[@]}" --validation_frequency=1000) dropouts='[.dropout_rate, .embedding_dropout, .weight_decay]'
    expect 0 "$PARXL" "${flags[@]}" --run_dir=run
    expect 0 "$PARXL" "${flags[@]}" --run_dir=run --budget_minutes=600 --stop_at_step=1
    assert_matches stdout 'changed: .*embedding_dropout'
    expect 0 "$PARXL" "${flags[@]}" --run_dir=long --budget_minutes=600 --stop_at_step=1
    assert_equal "$(jq -c "$dropouts" run/config.json)" "$(jq -c "$dropouts" long/config.json)"
}

test_plus_changes_the_dropout_at_once_as_the_flag_does() {
    make_text text.txt 100000
    local flags=(train text.txt "${SMALL[@]}" --epochs=40 --validation_frequency=1000000) step
    start trainer "$PARXL" "${flags[@]}" --run_dir=run
    wait_until has_text trainer.out ' tok/s'
    echo 'extend ' >>run/parxl.requests
    wait_until grep -q 'changed: .*embedding_dropout' trainer.out
    step=$(sed -n 's/^step \(.*\): extended on request/\1/p' trainer.out | tr -d ,)
    wait_until has_text trainer.out "step $((step / 100 * 100 + 100))/"
    kill -TERM "$PID"
    finish "$PID" 143
    expect 0 "$PARXL" "${flags[@]}" --run_dir=flagged "--stop_at_step=$step"
    expect 0 "$PARXL" train --run_dir=flagged --threads=1 "--total_steps=$(jq .total_steps run/config.json)" \
        "--stop_at_step=$(newest_step run)"
    assert_equal "$(rows_without_times flagged)" "$(rows_without_times run)"
}

test_fine_tuning_by_default_ends_better_than_at_the_rates_of_a_new_run() {
    make_text text.txt 30000
    make_text little.txt 500 2
    make_text valid.txt 3000 3
    expect 0 "$PARXL" train text.txt "${SMALL[@]}" --epochs=1 --run_dir=parent
    local flags=(train little.txt "${SMALL[@]}" --valid_file=valid.txt --init_checkpoint=parent)
    expect 0 "$PARXL" "${flags[@]}" --run_dir=default
    expect 0 "$PARXL" "${flags[@]}" --run_dir=hot --max_lr=0.008
    assert_json hot/config.json '.muon_lr == 0.02'
    assert_equal "$(jq -n "$(field_of .loss inspect default/model.safetensors) + 0.02 <
        $(field_of .loss inspect hot/model.safetensors)")" true
}

test_a_run_that_could_never_save_a_checkpoint_carries_on() {
    make_unbroken
    build_faults
    local full=("${FAULTY[@]}" FAULT_PATH=/checkpoints/ FAULT_CALL=write)
    expect 1 "${full[@]}" "${TRAIN[@]}" --run_dir=run
    assert_file run/best.safetensors
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_same_file {run,unbroken}/best.safetensors
    assert compgen -G 'run/kept/best-*'

    local search=("$PARXL" search corpus "${SHORT_RUN[@]}" --seeds=1 --run_dir=search)
    expect 1 "${full[@]}" "${search[@]}"
    expect 0 "${search[@]}"
    assert_file search/best.safetensors
}

test_a_killed_export_can_be_run_again() {
    make_unbroken
    build_faults
    expect 0 "$PARXL" export unbroken whole
    local call
    for call in 2 7 19; do
        expect 137 "${FAULTY[@]}" FAULT_PATH=exported FAULT_AT=$call FAULT_SIGNAL=9 "$PARXL" export unbroken exported 2>/dev/null
        expect 0 "$PARXL" export unbroken exported
        assert diff -r exported whole
        rm -r exported
    done
}

test_a_suspended_trainer_is_shown_as_stalled() {
    make_text text.txt
    start trainer "$PARXL" train text.txt "${SMALL[@]}" --total_steps=100000000 --run_dir=run
    wait_until has_text trainer.out ' tok/s'
    kill -STOP "$PID"
    touch -d '5 minutes ago' run/status.json
    expect 0 "$PARXL" watch run --once
    assert_matches stdout 'stalled since step [0-9,]+ +no step for 5m'
}

test_a_small_stack_is_enough() {
    make_unbroken
    ulimit -s 256
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=5
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_as_unbroken run
    start trainer "${TRAIN[@]}" --run_dir=run --epochs=1000000
    wait_until has_text trainer.out ' tok/s'
    kill -TERM "$PID"
    finish "$PID" 143
}

run_tests "$@"
