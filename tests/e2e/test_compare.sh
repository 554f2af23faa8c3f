#!/usr/bin/env bash
# parxl compare.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

# train RUN [FLAG...]
train() {
    [[ -e text.txt ]] || make_text text.txt
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --total_steps=12 --validation_frequency=6 \
        --architecture=sf --run_dir="$1" "${@:2}"
}

test_seeds_make_one_row_with_the_figures_of_eval_and_inspect() {
    make_text valid.txt 600 2
    make_text test.txt 600 3
    local run flags=(--valid_file=valid.txt --test_file=test.txt)
    train runs/wide-1 "${flags[@]}" --seed=1 --architecture=ff
    train runs/wide-2 "${flags[@]}" --seed=2 --architecture=ff
    train runs/slow "${flags[@]}" --max_lr=1e-6 --muon_lr=1e-6
    for run in wide-1 wide-2; do "$PARXL" eval "runs/$run" valid.txt --json --eval_batch_size=32; done >scores
    "$PARXL" eval runs/slow/model.safetensors test.txt --json >tested
    "$PARXL" inspect runs/wide-1 --json >inspected
    folder_state runs >before

    expect 0 "$PARXL" compare runs runs/slow --json --plot=runs.png
    assert_equal "$(<stderr)" ""
    assert_json stdout 'map(.name) == ["wide-*", "slow"] and (.[0].seeds | sort) == [1, 2] and
        .[1].settings == {max_lr: 1e-6, muon_lr: 1e-6} and .[1].best_perplexity_spread == null'
    assert_json stdout 'def near($x): (. - $x | fabs) < 1e-4; ($s | map(.perplexity)) as [$a, $b] |
        (.[0].best_perplexity | near(($a + $b) / 2)) and
        (.[0].best_perplexity_spread | near(($a - $b | fabs) / (2 | sqrt))) and
        (.[1].test_bits_per_byte | near($t[0].bits_per_byte)) and .[1].cost == 1 and
        (.[0].cost | near($i[0].cost)) and
        (.[0] | [.architecture, .parameters]) == ($i[0] | [.architecture, .parameters])' \
        --slurpfile s scores --slurpfile t tested --slurpfile i inspected
    assert_equal "$(head -c 4 runs.png | tail -c 3)" PNG
    expect 0 "$PARXL" compare runs
    assert_matches stdout '^run +seeds +max_lr +muon_lr +architecture .* best perplexity +test perplexity$'
    assert_matches stdout '^wide-\* +2 .* ff .* [0-9.]+ \+-[0-9.]+$'
    assert_equal "$(folder_state runs)" "$(<before)"
}

test_a_mixture_has_its_own_score_and_a_copy_is_no_further_seed() {
    train runs/search --num_layers=2 --architecture=
    cp -r runs/search runs/copy
    jq '.health = "overfitting"' runs/search/status.json >runs/copy/status.json
    "$PARXL" inspect runs/search --json >inspected
    expect 0 "$PARXL" compare runs --json
    assert_json stdout 'map([.name, .health]) == [["copy", "overfitting"], ["search", "sound"]] and
        (.[0].best_chosen_perplexity - $i[0].chosen_perplexity | fabs) < 1e-4 and
        (.[0].best_perplexity - $e[0].perplexity | fabs) < 1e-4' --slurpfile i inspected \
        --slurpfile e <(jq 'select(.kind == "valid")' runs/search/metrics.jsonl | jq -s last)
    expect 0 "$PARXL" compare runs
    assert_contains stdout 'best chosen_perplexity'
    assert_matches stdout '^copy .* overfitting$'
    expect 0 "$PARXL" watch runs/copy --once
    assert_matches stdout 'parxl +copy'
}

test_only_other_tokens_or_another_text_bring_a_warning() {
    make_text other.txt 600 2
    train bytes
    train longer --seq_len=16 --mem_len=3
    train words --tokenizer=word
    train other --valid_file=other.txt
    expect 0 "$PARXL" compare bytes longer
    assert_equal "$(<stderr)" ""
    assert_lacks stdout bits_per_byte
    expect 0 "$PARXL" compare bytes words --json
    assert_contains stderr "the tokenizers differ"
    assert_lacks stderr "validation texts"
    assert_json stdout '.[0].best_bits_per_byte < .[1].best_bits_per_byte'
    expect 0 "$PARXL" compare bytes other
    assert_contains stderr "the validation texts differ"
    assert_matches stdout 'best bits_per_byte +best perplexity'
    rm other/tokens-*.cache
    expect 0 "$PARXL" compare bytes other
    assert_contains stderr "the validation texts or their settings differ"
}

test_names_stay_text_and_costs_have_one_measure() {
    train $'runs/=1+"a",\e[2J' --architecture=f
    train runs/1e5
    expect 0 "$PARXL" compare runs --csv
    assert_matches stdout '^"name","runs","architecture","searched",'
    assert_contains stdout "\"'=1+\"\"a\"\",?[2J\",1,\"f\",false,"
    assert_contains stdout "\"'1e5\",1,\"sf\","
    expect 0 "$PARXL" compare runs
    assert_lacks stdout $'\e'
    expect 0 "$PARXL" compare runs --json
    assert_json stdout 'INDEX(.architecture) | .sf.cost == 1 and .f.cost < 0.5 and
        .f.multiply_adds == 2 * 16 * 32'
}

test_texts_differ_by_their_paths_whatever_state_a_run_is_in() {
    mkdir a b
    make_text a/book.txt 4000 1
    make_text b/book.txt 4000 2
    make_text valid.txt 600 3
    local train=("$PARXL" train "${TINY[@]}" --total_steps=12 --architecture=sf --valid_file=valid.txt)
    expect 0 "${train[@]}" a/book.txt --run_dir=first
    expect 0 "${train[@]}" a/book.txt --run_dir=stopped --stop_at_step=2
    expect 0 "${train[@]}" b/book.txt --run_dir=second --seed=1
    expect 0 "$PARXL" compare first stopped --json
    assert_json stdout 'map(.settings) == [{}, {}]'
    expect 0 "$PARXL" compare first second
    assert_matches stdout '^first +a/book.txt '
    assert_matches stdout '^second +b/book.txt '
}

test_a_new_best_model_outdates_the_test_score() {
    make_text test.txt 600 3
    train runs/ended --test_file=test.txt --log_frequency=6
    cp -r runs/ended runs/extended
    expect 0 "$PARXL" train --run_dir=runs/extended --total_steps=30 --stop_at_step=25 --threads=1 \
        --validation_frequency=24
    expect 0 "$PARXL" compare runs/ended runs/extended --json
    assert_json stdout 'sort_by(.name) | map(.test_loss != null) == [true, false]'
}

test_unfinished_damaged_and_missing_runs() {
    train runs/whole
    train runs/stopped --seed=1 --stop_at_step=2
    cp -r runs/whole runs/broken
    echo junk >runs/broken/best.safetensors
    rm -r runs/broken/{checkpoints,model.safetensors} runs/whole/{metrics.jsonl,status.json}
    expect 0 "$PARXL" compare runs --json
    assert_contains stderr "runs/broken is left out"
    assert_json stdout 'map([.name, .state, .best_loss != null]) ==
        [["whole", "finished", true], ["stopped", "stopped", false]]'
    expect 1 "$PARXL" compare runs/whole runs/broken/
    expect 1 "$PARXL" compare text.txt
    assert_contains stderr "not a run folder"
    expect 1 "$PARXL" compare runs/whole --plot=missing/runs.png
    expect 2 "$PARXL" compare runs/whole --plot=runs
    expect 2 "$PARXL" compare runs/whole --plot=runs.pdf
    expect 2 "$PARXL" compare runs --json --csv
}

run_tests "$@"
