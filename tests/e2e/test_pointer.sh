#!/usr/bin/env bash
# The pointer, in training and in every command that uses a language model.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

# make_stories FILE LINES SEED: every ten lines are about two other names, out of 60.
make_stories() {
    awk -v lines="$2" -v state="$3" '
        function draw(n) { state = (state * 48271 + 11) % 2147483647; return int(state / 7) % n }
        BEGIN {
            for (i = 0; i < lines; i++) {
                if (i % 10 == 0) { hero = "name" draw(60); place = "town" draw(60) }
                print "then sir", hero, (draw(2) ? "rode" : "walked"), "to", place
            }
        }' >"$1"
}

# It has no attention, so only the pointer can know a name.
MODEL=("${TINY[@]}" --tokenizer=word --architecture=f --total_steps=150 --plot_frequency=0)

train_stories() {
    make_stories train.txt 4000 1
    make_stories valid.txt 600 2
    expect 0 "$PARXL" train train.txt --valid_file=valid.txt --run_dir=run "${MODEL[@]}" --pointer_len=30 "$@"
}

last_validation() { jq -s 'map(select(.kind == "valid")) | last' "$1/metrics.jsonl"; }

# tensor_of FILE NAME: its bytes, in hexadecimal.
tensor_of() {
    local size first end
    size=$(od -An -tu8 -N8 "$1")
    read -r first end < <(head -c $((8 + size)) "$1" | tail -c +9 | jq -r ".[\"$2\"].data_offsets | @tsv")
    od -An -tx1 -j $((8 + size + first)) -N $((end - first)) "$1"
}

test_the_saved_model_scores_as_it_validated_and_learned_the_same_without_a_pointer() {
    train_stories
    last_validation run >logged.json
    assert_json logged.json '.perplexity < 0.7 * .perplexity_without_pointer'
    expect 0 "$PARXL" eval run valid.txt --json --threads=3
    assert_near stdout '.perplexity, .perplexity_without_pointer' \
        "$(jq -r '"\(.perplexity), \(.perplexity_without_pointer)"' logged.json)"
    expect 0 "$PARXL" eval run valid.txt --json --pointer_len=0
    assert_near stdout .perplexity "$(jq .perplexity_without_pointer logged.json)"
    assert_json stdout 'has("perplexity_without_pointer") | not'

    expect 0 "$PARXL" inspect run
    assert_matches stdout '^Pointer +On, over the last 30 tokens'

    train_stories --run_dir=plain --pointer_len=0
    assert_matches stdout '^  Pointer +Off, since --pointer_len is 0'
    expect 0 "$PARXL" inspect plain
    assert_matches stdout '^Pointer +Off, since --pointer_len is 0'
    assert_equal "$(tensor_of run/model.safetensors embed.weight)" \
        "$(tensor_of plain/model.safetensors embed.weight)"
    for command in "eval plain valid.txt" "eval plain valid.txt --per_line" "generate plain"; do
        # shellcheck disable=SC2086
        expect 2 "$PARXL" $command --pointer_len=100
        assert_contains stderr 'trained without a pointer'
    done
    expect 0 "$PARXL" train train.txt --valid_file=valid.txt --run_dir=added --init_checkpoint=plain \
        --pointer_len=30 --total_steps=1 --threads=1
    last_validation added >added.json
    assert_json added.json '.perplexity < 0.7 * .perplexity_without_pointer'
}

test_the_test_text_and_stops_leave_the_numbers_alone() {
    make_text test.txt 9000
    train_stories --validation_frequency=40 --run_dir=whole
    train_stories --validation_frequency=40 --run_dir=tested --test_file=test.txt
    assert_equal "$(tensor_of tested/model.safetensors pointer.numbers)" \
        "$(tensor_of whole/model.safetensors pointer.numbers)"
    for step in 30 80 101 0; do
        train_stories --validation_frequency=40 --stop_at_step="$step"
    done
    assert_same_file run/model.safetensors whole/model.safetensors
    assert_same_file run/best.safetensors whole/best.safetensors
}

test_a_sample_takes_its_names_from_the_prompt() {
    train_stories
    { printf 'then sir name7 rode to town41\n%.0s' {1..5} && printf 'then sir '; } >prompt.txt
    local flags=(--temperature=0 --json --tokens=1 --prompt_file=prompt.txt)
    expect 0 "$PARXL" generate run "${flags[@]}"
    assert_json stdout '.text == "name7"'
    expect 0 "$PARXL" generate run "${flags[@]}" --pointer_len=0
    assert_json stdout '.text != "name7"'
}

# The last line is longer than the room that lines have, and the others share batches.
test_lines_score_as_a_text_does() {
    train_stories
    expect 0 "$PARXL" eval run valid.txt --in_context --json
    local total='(map(.loss * .tokens) | add) / (map(.tokens) | add)'
    assert_json stdout "$total"' - $whole.loss | fabs < 2e-3' -s --argjson whole "$(last_validation run)"

    { head -n 60 valid.txt | paste -d ' ' - - - && tr '\n' ' ' <train.txt && echo; } >lines.txt
    expect 0 "$PARXL" eval run lines.txt --per_line --json
    mv stdout together.json
    for line in 1 20 21; do
        sed -n "${line}p" lines.txt >one.txt
        expect 0 "$PARXL" eval run one.txt --in_context --json
        assert_near together.json ".[$line - 1].loss" "$(jq .loss stdout)" -s
    done
    expect 0 "$PARXL" eval run lines.txt --per_line --json --pointer_len=0
    assert_json together.json '.[0].loss < $plain[0].loss' -s --slurpfile plain stdout
}

# In the run's text "sir" is followed as it was before. Within one of these lines it never is.
test_short_lines_lose_nothing() {
    train_stories --pointer_len=128
    last_validation run >logged.json
    assert_json logged.json '.perplexity < 0.9 * .perplexity_without_pointer'
    seq 59 | awk '{ print "sir name" $1, "sir name" $1 - 1 }' >lines.txt
    expect 0 "$PARXL" eval run lines.txt --per_line --json --pointer_len=0
    mv stdout plain.json
    expect 0 "$PARXL" eval run lines.txt --per_line --json
    assert_json stdout '[., $plain] | transpose | all(.[0].loss < .[1].loss + 1e-3)' -s \
        --slurpfile plain plain.json
}

# No name comes twice within the window, and the rest the model knows.
test_a_pointer_with_nothing_to_point_at_costs_nothing() {
    seq 4000 | awk '{ print "name" $1 * 37 % 101 }' | paste -d ' ' - >train.txt
    head -n 1500 train.txt >valid.txt
    head -n 9 train.txt >tiny.txt
    for valid in valid.txt tiny.txt; do
        expect 0 "$PARXL" train train.txt --valid_file="$valid" --run_dir="run-$valid" "${MODEL[@]}" \
            --pointer_len=30
        last_validation "run-$valid" >logged.json
        assert_json logged.json '.perplexity <= .perplexity_without_pointer * 1.000001'
        expect 0 "$PARXL" eval "run-$valid" train.txt --json
        assert_json stdout '.perplexity <= .perplexity_without_pointer * 1.0001'
    done
    assert_contains run-tiny.txt/training.log 'Off, since it did not help'
    expect 0 "$PARXL" inspect run-tiny.txt
    assert_matches stdout '^Pointer +Off, since it did not help'
}

test_a_short_validation_text_does_not_cost_a_model_its_pointer() {
    train_stories
    make_stories more.txt 300 3
    make_stories tiny.txt 3 4
    expect 0 "$PARXL" train more.txt --valid_file=tiny.txt --init_checkpoint=run --run_dir=tuned \
        --total_steps=10 --threads=1 --pointer_len=30
    expect 0 "$PARXL" eval tuned valid.txt --json
    assert_json stdout '.perplexity < 0.8 * .perplexity_without_pointer'
    # Nor does a pointer outlive its use: here no name comes back within the window.
    seq 1200 | awk '{ print "then sir name" $1 * 37 % 60, "rode to town" $1 * 7 % 60 }' >records.txt
    head -n 2 records.txt >tiny.txt
    expect 0 "$PARXL" train records.txt --valid_file=tiny.txt --init_checkpoint=run --run_dir=plain \
        --total_steps=100 --threads=1 --pointer_len=30
    expect 0 "$PARXL" eval plain records.txt --json
    assert_json stdout '.perplexity <= .perplexity_without_pointer * 1.0001'
}

run_tests "$@"
