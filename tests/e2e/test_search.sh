#!/usr/bin/env bash
# The search, and the runs that start from another model.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

QUIET=(--validation_frequency=100000 --plot_frequency=0)

architecture_of() { "$PARXL" inspect "$1" --json | jq -r .architecture; }
last_loss() { jq -s 'map(select(.kind == "valid")) | last.loss' "$1/metrics.jsonl"; }
is_below() { [[ $(jq -n "$1 < $2") == true ]]; }

# Lines such as "c-c": only a look back past the dash tells the second letter.
make_echoes() {
    awk 'BEGIN {
        for (line = 0; line < 3000; line++) {
            state = (state * 48271 + 11) % 2147483647
            letter = substr("abcdefgh", 1 + int(state / 7) % 8, 1)
            print letter "-" letter
        }
    }' >"$1"
}

test_the_search_chooses_attention_and_drops_blocks_as_they_cost_more() {
    make_echoes text.txt
    local weight blocks=() letters
    # The recipe is spelled out, so that tuning the preset does not decide so small a search.
    for weight in 0 0.4 100; do
        expect 0 "$PARXL" train text.txt --run_dir="cost$weight" "${TINY[@]}" "${QUIET[@]}" \
            --total_steps=600 --batch_size=16 --num_layers=4 --arch_lr=0.05 --max_lr=0.006 \
            --muon_lr=0.01 --weight_decay=0 --dropout_rate=0 --skip_threshold=0 \
            --arch_freeze_steps=200 --cost_weight=$weight
        letters=$(architecture_of "cost$weight")
        blocks+=("${letters//-/}")
    done
    [[ ${blocks[0]} == *s* && ${blocks[1]} == *s* ]] || fail "no attention in ${blocks[*]}"
    ((${#blocks[0]} > ${#blocks[1]} && ${#blocks[2]} == 0)) || fail "no fall in ${blocks[*]}"
    # Without attention a line's four tokens are choices among 8, 2, 8 and 2: a perplexity of 4.
    assert_json cost0.4/metrics.jsonl 'last.argmax_perplexity < 3.5' -s
}

train_parent() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt "${TINY[@]}" "${QUIET[@]}" --total_steps=150 "$@"
}

test_a_settled_search_delivers_its_stack_alone() {
    local search=(--num_layers=4 --target_cost=0.7 --total_steps=40 --arch_settle_steps=20) letters flag
    train_parent "${search[@]}" --test_file=text.txt
    assert_equal "$(grep -c 'block . has settled on' stdout)" 4
    assert_contains stdout 'the model is that alone'
    letters=$(architecture_of runs/text)
    assert_contains runs/text/training.log "training goes on with $letters"
    train_parent --architecture="$letters" --total_steps=1 --run_dir=fixed
    expect 0 "$PARXL" inspect fixed --json
    cp stdout fixed.json
    local model
    for model in best model; do
        expect 0 "$PARXL" inspect runs/text/$model.safetensors --json
        assert_json stdout '.parameters == $fixed[0].parameters and .cost <= 0.7 and
            (.mixture | length == 4)' --slurpfile fixed fixed.json
    done
    expect 0 "$PARXL" eval runs/text text.txt --json
    assert_json stdout '.loss - ($rows | last).loss | fabs < 1e-6' --slurpfile rows runs/text/metrics.jsonl

    for flag in derive_from init_checkpoint; do
        train_parent --num_layers=4 --$flag=runs/text --run_dir=$flag --total_steps=1 --max_lr=1e-12
        assert_equal "$(architecture_of $flag)" "${letters//-/}"
        assert is_below "($(last_loss $flag) - $(last_loss runs/text) | fabs)" 1e-4
    done
    expect 0 "$PARXL" train text.txt --config=runs/text/config.json --init_checkpoint=runs/text \
        --run_dir=configured --total_steps=1
    train_parent --teacher=runs/text --total_steps=2
    train_parent "${search[@]}" --total_steps=80
    assert_lacks stdout 'has settled'
    expect 0 "$PARXL" inspect runs/text --json
    assert_json stdout ".step == 80 and .config.architecture == \"$letters\""

    # Blocks that have settled cannot make up for those that a lower target takes away.
    train_parent --num_layers=4 --target_cost=0.01 --total_steps=200
    assert_contains stdout 'keeps the whole mixture, which scores better'
}

test_a_search_that_is_not_to_settle_keeps_its_mixture() {
    train_parent --preset=base --total_steps=2 --run_dir=runs/text
    assert_contains stdout 'keeps the whole mixture, since --arch_settle_steps is 0'
    expect 0 "$PARXL" inspect runs/text --json
    assert_json stdout '.config.architecture == "" and all(.mixture[][]; . > 0.3)'
}

# After one small step the blocks do next to nothing, so any stack is as good as the mixture.
test_only_a_settled_search_delivers_a_stack_that_is_cut_to_a_lower_target() {
    train_parent --total_steps=1 --max_lr=1e-6 --run_dir=open
    assert_contains stdout 'keeps the whole mixture, since not every block had settled'

    local flags=(--max_lr=1e-6 --arch_freeze_steps=0 --arch_settle_steps=1 --test_file=text.txt --total_steps=3)
    train_parent "${flags[@]}" --stop_at_step=2
    train_parent "${flags[@]}" --target_cost=0.6
    assert_contains stdout 'the model is that alone'
    assert_matches stdout 'Architecture +(.-|-.),'
    expect 0 "$PARXL" eval runs/text text.txt --json
    assert_json stdout '.loss - ($rows | last).loss | fabs < 1e-7' --slurpfile rows runs/text/metrics.jsonl
}

test_a_derived_run_keeps_the_recipe_of_its_search() {
    train_parent --batch_size=32 --dropout_rate=0.25 --weight_decay=0.5 --total_steps=2
    expect 0 "$PARXL" train text.txt --derive_from=runs/text --run_dir=same
    assert_json same/config.json '[.batch_size, .dropout_rate, .weight_decay] == [32, 0.25, 0.5]'
    expect 0 "$PARXL" train text.txt --derive_from=runs/text --run_dir=other --opt_name=adamw
    assert_json other/config.json '.weight_decay == 0.004'
}

test_a_derived_run_lowers_its_rates_if_it_is_short_or_on_another_text() {
    train_parent
    make_text other.txt 4000 2
    assert_rates() {
        rm -rf new
        expect 0 "$PARXL" train --derive_from=runs/text --run_dir=new --stop_at_step=1 "${@:2}"
        expect 0 "$PARXL" train --derive_from=runs/text --run_dir=new --stop_at_step=2 "${@:2}"
        assert_json new/config.json "[.max_lr, .muon_lr] == [$1]"
    }
    assert_rates 0.008,0.02
    assert_rates 0.004,0.01 --total_steps=75
    assert_rates 0.0008,0.002 --total_steps=5
    assert_rates 0.0008,0.03 --total_steps=5 --muon_lr=0.03
    assert_rates 0.008,0.02 --total_steps=5 --max_lr=0.008
    assert_rates 0.0008,0.002 other.txt
}

test_a_derived_stack_starts_as_the_most_likely_blocks() {
    train_parent --num_layers=4 --arch_lr=0.05 --cost_weight=0.3 --cutoffs=12 --pointer_len=0
    local letters argmax
    letters=$(architecture_of runs/text)
    argmax=$(jq -s 'last.argmax_perplexity' runs/text/metrics.jsonl)
    local derive=(text.txt --derive_from=runs/text --num_layers=4 --total_steps=10)
    expect 0 "$PARXL" train "${derive[@]}" --max_lr=1e-12 --muon_lr=1e-12 --run_dir=still
    assert_equal "$(architecture_of still)" "${letters//-/}"
    assert_json still/config.json '.d_model == 16 and .seq_len == 8 and .cutoffs == [12]'
    assert_json still/metrics.jsonl "last.perplexity / $argmax - 1 | fabs < 1e-4" -s

    expect 2 "$PARXL" train "${derive[@]}" --d_model=32
    assert_contains stderr d_model=16
    expect 0 "$PARXL" train "${derive[@]}" --run_dir=whole
    expect 0 "$PARXL" train "${derive[@]}" --stop_at_step=4
    rm -r runs/text
    expect 0 "$PARXL" train "${derive[@]}"
    assert_same_file whole/model.safetensors runs/text-derived/model.safetensors
}

test_a_derived_run_without_a_text_takes_that_of_its_search() {
    make_text other.txt 500 9
    train_parent --valid_file=other.txt --model_name=wide --total_steps=2
    expect 0 "$PARXL" train text.txt --derive_from=runs/wide --total_steps=6
    mkdir elsewhere && cd elsewhere || return
    expect 0 "$PARXL" train --derive_from=../runs/wide/ --total_steps=6 --stop_at_step=3
    expect 0 "$PARXL" train --derive_from=../runs/wide/
    assert_contains stdout 'resuming ../runs/wide-derived from step 3'
    assert_equal "$(last_loss ../runs/wide-derived)" "$(last_loss ../runs/text-derived)"

    expect 0 "$PARXL" train --derive_from=../runs/wide --preset=quick --total_steps=1 --run_dir=new
    assert_json new/config.json '.valid_file | endswith("/other.txt")'
    expect 0 "$PARXL" train --derive_from=../runs/wide --valid_file=../text.txt --run_dir=own
    assert_json own/config.json '.valid_file | endswith("/text.txt")'
}

test_a_derived_run_without_a_text_lies_beside_its_search() {
    train_parent --run_dir=a/run --total_steps=2
    cp -r a b && cp -r a c && cp -r a d && cp a/run/best.safetensors lone.safetensors
    local model
    for model in a/run/model.safetensors b/run/checkpoints/step-000000002.safetensors c/run/. \
        lone.safetensors; do
        expect 0 "$PARXL" train --derive_from=$model
    done
    (cd d/run && expect 0 "$PARXL" train --derive_from=best.safetensors)
    assert_equal "$(echo ./*/*-derived ./*-derived)" "$(echo ./{a,b,c,d}/run-derived ./lone-derived)"
}

test_a_derived_run_asks_for_a_text_that_cannot_be_read_again() {
    train_parent --total_steps=2
    mkfifo pipe
    cat text.txt >pipe &
    local text
    for text in pipe - /dev/stdin; do
        rm -rf piped
        expect 0 "$PARXL" train $text "${TINY[@]}" --total_steps=2 --run_dir=piped <text.txt
        expect 2 "$PARXL" train --derive_from=piped <text.txt
        assert_matches stderr "trained on (standard input|.*$text), which cannot be read again"
    done
    rm text.txt
    expect 2 "$PARXL" train --derive_from=runs/text
    assert_matches stderr '/text.txt, which cannot .* parxl train TEXT --derive_from=runs/text$'
    assert_missing piped-derived
    assert_missing runs/text-derived
}

test_models_that_do_not_belong_to_the_run_are_named() {
    train_parent --total_steps=2
    train_parent --total_steps=2 --tokenizer=word --run_dir=words
    expect 2 "$PARXL" train text.txt --derive_from=runs/text --teacher=words
    assert_matches stderr 'teacher words/.* and runs/text/.* have different tokenizers'

    expect 0 "$PARXL" train text.txt --derive_from=runs/text --stop_at_step=1
    expect 2 "$PARXL" train text.txt --derive_from=words
    assert_matches stderr 'has derive_from=.*runs/text, and cannot carry on with derive_from=.*words'
    assert_json runs/text-derived/config.json '.tokenizer == "byte"'
}

test_fine_tuning_starts_from_the_weights_and_the_tokenizer() {
    train_parent --tokenizer=word
    make_text other.txt 3000 9
    echo 'words that the first text lacks' >>other.txt
    local flags=(other.txt "${QUIET[@]}" --total_steps=2 --seq_len=8 --max_lr=1e-4 --muon_lr=1e-4)
    expect 0 "$PARXL" train "${flags[@]}" --init_checkpoint=runs/text --run_dir=tuned
    expect 0 "$PARXL" train "${flags[@]}" "${TINY[@]}" --tokenizer=word --run_dir=scratch
    assert_file tuned/checkpoints/step-000000000.safetensors
    assert_equal "$(jq -c '[.vocab_size, .d_model]' tuned/config.json)" \
        "$(jq -c '[.vocab_size, .d_model]' runs/text/config.json)"
    assert is_below "$(last_loss tuned) + 0.3" "$(last_loss scratch)"
    expect 2 "$PARXL" train "${flags[@]}" --init_checkpoint=runs/text --tokenizer=byte
    assert_contains stderr tokenizer=word
}

test_a_student_learns_from_its_teacher_alone() {
    train_parent --cutoffs=12
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --cutoffs=12 --total_steps=1 --run_dir=untrained
    local flags=(text.txt "${TINY[@]}" "${QUIET[@]}" --cutoffs=auto --architecture=sf --d_model=12
        --total_steps=100 --distill_alpha=1)
    expect 0 "$PARXL" train "${flags[@]}" --teacher=runs/text --run_dir=good
    expect 0 "$PARXL" train "${flags[@]}" --teacher=untrained --run_dir=bad
    assert_json good/config.json '.cutoffs == [12] and .d_model == 12'
    assert is_below "$(last_loss good) + 0.5" "$(last_loss bad)"
}

test_a_student_resumes_exactly_and_only_with_its_teacher() {
    train_parent --total_steps=10
    local flags=(text.txt "${TINY[@]}" --total_steps=10 --teacher=runs/text)
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=whole
    expect 0 "$PARXL" train "${flags[@]}" --run_dir=run --stop_at_step=4
    cp -r run late
    expect 0 "$PARXL" train --run_dir=run --threads=1
    assert_same_file whole/model.safetensors run/model.safetensors

    cp runs/text/best.safetensors first.safetensors
    expect 0 "$PARXL" train --run_dir=runs/text --total_steps=40
    expect 2 "$PARXL" train --run_dir=late
    assert_contains stderr teacher
    expect 0 "$PARXL" train --run_dir=late --teacher=first.safetensors
}

test_a_settled_search_is_not_reopened_by_more_steps() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --run_dir=run --total_steps=80 --plot_frequency=0
    assert_contains stdout 'the search is over'
    expect 0 "$PARXL" train --run_dir=run --total_steps=500 --threads=1
    assert_contains stdout 'The blocks had 50 steps to settle'
}

test_a_long_run_searches_for_longer() {
    make_text text.txt
    local steps
    for steps in 1000 5000 50000 '50000 --arch_settle_steps=7'; do
        # shellcheck disable=SC2086
        expect 0 "$PARXL" train text.txt "${TINY[@]}" --run_dir=run --skip_restore --stop_at_step=1 --total_steps=$steps
        jq -r '"\(.arch_freeze_steps)+\(.arch_settle_steps)"' run/config.json
    done >found
    assert_equal "$(paste -sd ' ' found)" '60+180 150+200 300+400 300+7'
    expect 0 "$PARXL" train --run_dir=run --stop_at_step=2 --threads=1
    assert_json run/config.json '.arch_freeze_steps == 300'
}

run_tests "$@"
