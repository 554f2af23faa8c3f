#!/usr/bin/env bash
# The stack that a search chooses, and `parxl search`.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

SEARCH=(search text.txt "${TINY[@]}" --num_layers=4 --total_steps=24 --num_eval_steps=2
    --plot_frequency=0 --seeds=2 --target_cost=0.7)

# Lines such as "ca=ca".
make_copies() {
    awk 'BEGIN {
        for (line = 0; line < 4000; line++) {
            word = ""
            for (i = 0; i < 2; i++) {
                state = (state * 48271 + 11) % 2147483647
                word = word substr("abcdefgh", 1 + int(state / 7) % 8, 1)
            }
            print word "=" word
        }
    }' >text.txt
}

# With the logits frozen, the largest are those of the first kind in every block. Without
# --straight_through, so short a run leaves the stack 0 to 12% behind, as the rounding falls. Half as
# many steps end before the copying is learned, and the gap is then up to 9% either way.
test_a_search_names_a_small_stack_that_scores_like_its_mixture() {
    make_copies
    local seed
    for seed in 0 1; do
        expect 0 "$PARXL" train text.txt "${TINY[@]}" --num_layers=4 --batch_size=16 --seed=$seed \
            --total_steps=1200 --validation_frequency=1200 --cost_weight=0.5 --plot_frequency=0 \
            --arch_settle_steps=0 --arch_freeze_steps=1200 --run_dir=run$seed --d_model=24 --cutoffs=12 \
            --shuffle_segments=0 --dropout_rate=0 --weight_decay=0 --straight_through --eval_batch_size=2 \
            --pointer_len=0
        expect 0 "$PARXL" inspect run$seed --json
        cp stdout inspected
        assert_json inspected '(.architecture | gsub("-"; "") | length < 4 and contains("s")) and
            .chosen_perplexity < 1.05 * .perplexity and .perplexity < 3.5 and .cost < 1 and
            .config.architecture == ""'
    done
    assert_json run1/metrics.jsonl 'last | .architecture == $model[0].architecture and
        .chosen_perplexity == $model[0].chosen_perplexity' -s --slurpfile model inspected
    assert_contains run1/training.log "Architecture  $(jq -r .architecture inspected),"
    expect 0 "$PARXL" train --derive_from=run1 --total_steps=1 --max_lr=1e-12 --muon_lr=1e-12
    assert_json run1-derived/metrics.jsonl 'last.perplexity / $model[0].chosen_perplexity - 1 | fabs < 1e-4' \
        -s --slurpfile model inspected
}

test_a_doubtful_choice_is_not_advised() {
    make_copies
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --batch_size=16 --total_steps=300 --target_cost=0.01 \
        --arch_freeze_steps=300 --plot_frequency=0
    assert_matches stdout 'Architecture +--, at 0%'
    assert_contains stdout 'much worse than the'
    assert_contains stdout 'has no attention'
    assert_contains stdout 'too short to tell'
    assert_lacks stdout derive_from
}

test_the_winner_is_the_best_stack_within_the_target() {
    make_text text.txt
    expect 0 "$PARXL" "${SEARCH[@]}"
    cp stdout summary
    local folder=runs/text-search winner
    winner=$(jq -r .winner $folder/search.json)
    assert_matches summary "Verdict +$winner wins"
    assert_matches summary 'It leads .*, which is (more than|within) the'
    assert_matches summary '^  sfsf +1.00! .*sf repeated'
    assert_json $folder/search.json '.winner == (.stacks | map(select(.cost <= 0.7 and (.dropped | not))) |
        min_by(.perplexity).architecture) and any(.stacks[]; .architecture == "sfff") and
        all(.stacks[]; .dropped or (.losses | length == 2))'
    assert_equal "$(head -c 4 $folder/cost.png | tail -c 3)" PNG
    expect 0 "$PARXL" inspect $folder --json
    assert_json stdout ".architecture == \"$winner\""

    # A stage is the run that train makes of the same flags.
    expect 0 "$PARXL" train "${SEARCH[@]:1}" --undefok=seeds --architecture=sfsf --seed=1 --run_dir=alone
    assert_json $folder/search.json '.stacks[] | select(.architecture == "sfsf").losses[1] == ($rows | last.loss)' \
        --slurpfile rows alone/metrics.jsonl

    expect 2 "$PARXL" "${SEARCH[@]}" --target_cost=0.5
    assert_contains stderr 'target_cost 0.7 -> 0.5'
    expect 0 "$PARXL" search --run_dir=$folder
    assert_equal "$(sed -n '/^Finished the search/,$p' stdout)" "$(sed -n '/^Finished the search/,$p' summary)"
    cp -r alone $folder/mine-seed1
    expect 2 "$PARXL" "${SEARCH[@]}" --skip_restore --teacher=$folder --run_dir=$folder
    expect 0 "$PARXL" "${SEARCH[@]}" --skip_restore --seeds=1 --num_layers=2
    assert_file $folder/mine-seed1/model.safetensors
    assert_contains stdout '1 seed a stack'
    assert_missing $folder/sfsf-seed0
}

test_a_search_carries_on_after_kills() {
    make_text text.txt
    SEARCH+=(--gradient_accumulation_steps=3)
    expect 0 "$PARXL" "${SEARCH[@]}" --run_dir=whole
    local event
    for event in 'supernet: training' 'training to 33%' 'seed1: training'; do
        start search "$PARXL" "${SEARCH[@]}" --run_dir=run
        wait_until has_text search.out "$event"
        kill -KILL "$PID" || true
        finish "$PID"
    done
    expect 0 "$PARXL" search --run_dir=run --threads=1
    assert_same_file run/best.safetensors whole/best.safetensors
    assert_same_file run/search.json whole/search.json
}

test_the_dashboard_stays_open_from_stage_to_stage() {
    make_text text.txt
    expect 0 "$PARXL" train "${SEARCH[@]:1}" --undefok=seeds --total_steps=1500 --run_dir=run/supernet \
        --stop_at_step=1490
    term_start 80 24 "$PARXL" "${SEARCH[@]}" --total_steps=1500 --run_dir=run
    term_wait 'stack'
    term_wait supernet
    term_keys q
    term_finish 0
    assert term_shows 'parxl search --run_dir=run'
}

test_a_supernet_that_blows_up_takes_a_lower_rate() {
    make_text text.txt
    SEARCH+=(--seeds=1 --num_layers=1 --target_cost=0)
    expect 1 "$PARXL" "${SEARCH[@]}" --max_lr=100
    assert_contains stderr 'a lower --max_lr'
    expect 0 "$PARXL" "${SEARCH[@]}" --max_lr=0.008
    assert_contains stdout 'Finished the search'
}

test_a_new_cost_makes_a_new_choice() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --total_steps=30 --run_dir=run
    expect 0 "$PARXL" train --run_dir=run --total_steps=31 --target_cost=0.01 --max_lr=0.1
    assert_matches stdout 'Architecture +--,'
}

test_what_a_search_cannot_do_is_refused() {
    make_text text.txt
    local flag
    for flag in --architecture=sf --stop_at_step=3 --num_layers=0 --derive_from=x; do
        expect 2 "$PARXL" "${SEARCH[@]}" $flag
    done
    assert_missing runs
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --total_steps=1
    expect 2 "$PARXL" "${SEARCH[@]}" --run_dir=runs/text
    assert_contains stderr 'folder of a single run'
    echo mine >cost.png
    expect 1 "$PARXL" "${SEARCH[@]}" --run_dir=.
    assert_equal "$(<cost.png)" mine
}

run_tests "$@"
