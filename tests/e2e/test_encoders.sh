#!/usr/bin/env bash
# Training with --objective=mlm, electra and classify, and all that is said of such runs.
# shellcheck disable=SC2016 source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

SMALL=("${TINY[@]}" --tokenizer=word --mem_len=0 --seq_len=16 --batch_size=16 --plot_frequency=0)

# make_table FILE [SEED]: a line's label is its verb, but `hides` and `wakes` are mixed at random.
make_table() {
    make_text lines.txt 12000 "${2:-1}"
    awk 'BEGIN { print "text,label" }
        { print $0 "," ($4 == "hides" || $4 == "wakes" ? (NR % 3 ? "=SUM(1)" : "\033[31mred") : $4) }' \
        lines.txt >"$1"
}

# train OBJECTIVE FLAG...
train() { expect 0 "$PARXL" train table.csv --text_field=text --objective="$1" "${SMALL[@]}" "${@:2}"; }

assert_no_perplexity() { refute grep -qiE 'perplexity|ppl|sample|generate' "$@"; }

test_an_encoder_becomes_a_classifier() {
    make_table table.csv
    make_table valid.csv 2
    train electra --total_steps=40 --architecture=sf
    assert_matches stdout 'Validation +masked tokens [0-9.]+% right, discriminator [0-9.]+% right'
    assert_contains stdout '--objective=classify --init_checkpoint=runs/table-electra'
    assert_no_perplexity stdout
    assert_json runs/table-electra/metrics.jsonl 'map(select(.kind != "partial")) | all(.perplexity == null and
        (.gen_loss + 10 * .disc_loss - .loss | fabs) < 1e-6)' -s
    assert awk '/^step 40\/40/ { error = $6 - $12 - 10 * $14; is_seen = $11 == "gen_loss" }
        END { exit !(is_seen && error * error < 1e-4) }' stdout

    expect 0 "$PARXL" train table.csv --text_field=text --objective=classify --valid_file=valid.csv \
        --init_checkpoint=runs/table-electra --threads=1 --plot_frequency=0
    cp stdout summary
    assert_json runs/table-classify/config.json '.num_labels == 5 and .architecture == "sf" and .seq_len == 128'
    assert_json runs/table-classify/metrics.jsonl 'last | .accuracy > 0.75 and .accuracy < 0.95 and
        .macro_f1 < .accuracy and .tokens == $rows' -s --argjson rows "$(wc -l <lines.txt)"
    assert_matches summary 'Most confused +[0-9]+ x .*red taken for =SUM\(1\)'
    assert_lacks summary $'\033'
    assert_lacks summary 'sees taken'
    assert_lacks summary cutoffs
    assert_contains summary 'parxl classify runs/table-classify'
    assert_no_perplexity summary
    assert_lacks runs/table-classify/best.safetensors '"generator.'
    refute grep -ra perplexity runs/table-classify/logs
    assert grep -qra macro_f1 runs/table-classify/logs/valid

    expect 0 "$PARXL" train --run_dir=runs/table-classify
    assert_equal "$(grep -E ' accuracy .*%|taken for' stdout)" "$(grep -E ' accuracy .*%|taken for' summary)"
    expect 0 "$PARXL" watch runs/table-classify --once
    assert_matches stdout 'accuracy 0\.[0-9]{3}'
    assert_no_perplexity stdout
    expect 0 "$PARXL" compare runs
    assert_contains stderr 'the objectives differ'
    assert_matches stdout 'best loss .*best accuracy'
    assert_no_perplexity stdout
}

test_the_recipe_needs_no_flags_and_yields_to_them() {
    make_table table.csv
    # planned JQ FLAG...: of the settings of a new run.
    planned() {
        rm -rf run
        expect 0 "$PARXL" train table.csv --run_dir=run --tokenizer=word --d_model=16 \
            --threads=1 --plot_frequency=0 --stop_at_step=1 "${@:2}"
        assert_json run/config.json "$1"
        assert_lacks stdout 'plain text'
    }
    planned '.architecture == "sfsf" and .d_ffn == 32 and .lowercase and .batch_size == 8 and .epochs == 20 and
        .dropout_rate > 0 and .token_dropout == 0 and .mask_prob == 0.3' --objective=mlm
    expect 0 "$PARXL" embed run table.csv --npy=column.npy
    expect 0 "$PARXL" embed run lines.txt --npy=lines.npy
    assert cmp column.npy lines.npy
    planned '.dropout_rate == 0 and .mask_prob == 0.1 and (.lowercase | not) and .architecture == "" and
        .num_layers == 4' --objective=electra --epochs=2 --mask_prob=0.1 --no-lowercase --target_cost=0.8
    planned '.token_dropout > 0.1 and .architecture == "" and .num_layers == 2' --objective=classify --num_layers=2
    planned '.token_dropout == 0 and .batch_size == 5' --objective=classify --token_dropout=0 --batch_size=5
    expect 0 "$PARXL" train --run_dir=run --stop_at_step=2 --epochs=30 --threads=1
    assert_json run/config.json '.token_dropout == 0'
    planned '.architecture == "" and .mask_prob == 0.15 and (.lowercase | not)' --objective=mlm --preset=base
}

test_a_budget_plans_an_encoder() {
    make_table table.csv
    train classify --budget_minutes=60 --architecture=sf --batch_size=64
    assert_contains stdout 'too small to use all of the budget'
    assert_json runs/table-classify/metrics.jsonl 'map(select(.kind == "train")) | last.epoch == 20' -s
    assert_json runs/table-classify/config.json '.token_dropout > 0.1'
}

test_a_model_of_the_wrong_kind_is_refused() {
    make_table table.csv
    local objective
    for objective in lm mlm classify; do
        train $objective --total_steps=1 --run_dir=$objective
    done
    refused() {
        expect 2 "$PARXL" train table.csv --text_field=text --run_dir=new "${@:2}"
        assert_contains stderr "$1"
        assert_missing new
    }
    refused 'is a language model' --objective=classify --init_checkpoint=lm
    refused 'cannot go on with --objective=lm' --objective=lm --init_checkpoint=mlm
    refused 'cannot go on with --objective=mlm' --objective=mlm --init_checkpoint=classify
    refused 'a teacher of the same objective' --objective=classify --teacher=mlm
    refused 'an encoder has no memory' --objective=mlm --mem_len=4
    sed -i 's/,sees$/,saw/' table.csv
    refused 'has other labels' --teacher=classify
    expect 2 "$PARXL" train --run_dir=mlm --objective=electra
    assert_contains stderr 'cannot carry on with objective=electra'
}

test_each_objective_resumes_exactly() {
    make_table table.csv
    local objective flags=(--total_steps=8 --dropout_rate=0.2 --arch_freeze_steps=2 --log_frequency=3
        --validation_frequency=4 --test_file=table.csv --num_eval_steps=2 --threads=2)
    for objective in mlm electra classify; do
        [[ $objective != classify ]] || flags+=(--token_dropout=0.3)
        train $objective "${flags[@]}" --run_dir=unbroken
        train $objective "${flags[@]}" --run_dir=run --stop_at_step=5
        train $objective "${flags[@]}" --run_dir=run
        assert_as_unbroken run
        rm -r run unbroken
    done
}

test_a_search_is_derived_and_teaches() {
    make_table table.csv
    train mlm --total_steps=30 --run_dir=search --arch_settle_steps=0
    assert_matches stdout 'alone, its loss is [0-9]'
    expect 0 "$PARXL" compare search --json
    assert_json stdout '.[0].best_chosen_loss - ($search | map(select(.kind == "valid")) | map(select(.step == .best_step)) | last.chosen_loss) | fabs < 1e-9' \
        --slurpfile search search/metrics.jsonl
    expect 0 "$PARXL" train --derive_from=search --total_steps=1 --max_lr=1e-12 --muon_lr=1e-12 --threads=1
    assert_json search-derived/metrics.jsonl \
        'last.loss / ($search | map(select(.kind == "valid")) | map(select(.step == .best_step)) | last.chosen_loss) - 1 | fabs < 1e-4' \
        -s --slurpfile search search/metrics.jsonl
    expect 0 "$PARXL" train table.csv --teacher=search "${SMALL[@]}" --total_steps=2 --run_dir=student
    assert_json student/config.json '.objective == "mlm"'

    expect 0 "$PARXL" search table.csv --text_field=text --objective=classify "${SMALL[@]}" \
        --total_steps=9 --seeds=1 --run_dir=contest
    assert_matches stdout 'Stack +Cost +Validation loss'
    assert_contains stdout 'parxl classify contest'
    assert_no_perplexity stdout contest/search.json
}

test_health_is_judged_against_guessing() {
    make_text lines.txt 12000
    awk 'BEGIN { print "text,label" } { print $0 "," (NR % 10 ? "usual" : "rare") }' lines.txt >table.csv
    train classify --total_steps=120 --opt_name=sgd --max_lr=1e-5 --architecture=f
    assert_contains stdout 'no better than counting the labels'
    expect 1 "$PARXL" train table.csv --text_field=text --objective=electra "${SMALL[@]}" \
        --total_steps=200 --opt_name=sgd --max_lr=1000 --global_clipnorm=0
    assert_contains stderr 'a lower --max_lr'
}

test_the_dashboard_has_their_own_figures() {
    make_table table.csv
    term_start 100 30 TERM=tmux-256color "$PARXL" train table.csv --text_field=text --objective=mlm \
        "${SMALL[@]}" --total_steps=100000000 --validation_frequency=100000000 --checkpoint_frequency=0
    term_wait 'masked_lm_accuracy 0.'
    term_keys g e
    term_wait 'asked'
    term_screen >screen
    assert_no_perplexity screen
    term_keys q
    term_finish 0
}

run_tests "$@"
