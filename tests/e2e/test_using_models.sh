#!/usr/bin/env bash
# parxl eval, generate and export. tests/reference/interop.sh loads exports in transformers.
source "$(dirname "$0")/lib.sh"

train_model() {
    make_text text.txt
    make_text valid.txt 700 5
    expect 0 "$PARXL" train text.txt --valid_file=valid.txt --run_dir=run "${TINY[@]}" \
        --total_steps=150 --validation_frequency=1000 --plot_frequency=0 "$@"
}

test_eval_repeats_the_validation() {
    train_model --arch_settle_steps=0
    local logged
    logged=$(jq -s 'last' run/metrics.jsonl)
    expect 0 "$PARXL" eval run valid.txt --json
    assert_json stdout 'keys == ["argmax_perplexity", "bits_per_byte", "loss", "perplexity",
        "perplexity_without_pointer", "tokens"]'
    # shellcheck disable=SC2016
    assert_json stdout 'to_entries | all(.value / $row[.key] - 1 | fabs < 1e-5)' --argjson row "$logged"
    assert_json stdout ".tokens == $(wc -c <valid.txt) - 1"
    expect 0 "$PARXL" eval run/checkpoints/step-000000150.safetensors valid.txt
    assert_contains stdout "perplexity     $(LC_ALL=C printf %.2f "$(jq .perplexity <<<"$logged")")"
}

test_eval_options() {
    train_model --architecture=sf --num_eval_steps=1
    expect 0 "$PARXL" eval run valid.txt --json --eval_batch_size=1
    assert_json stdout '.tokens > 690 and (has("argmax_perplexity") | not)'
    local loss
    loss=$(jq .loss stdout)
    expect 0 "$PARXL" eval run valid.txt --json --eval_batch_size=1 --eval_mem_len=0
    assert_json stdout ".loss > $loss"
    expect 0 "$PARXL" eval run valid.txt --json --eval_batch_size=1 --eval_mem_len=100
    assert_json stdout ".loss != $loss and .loss < 5"
    expect 0 "$PARXL" eval run valid.txt --json --eval_batch_size=2 --num_eval_steps=3
    assert_json stdout '.tokens == 48'
    expect 1 "$PARXL" eval run missing.txt
    assert_contains stderr missing.txt
    expect 1 "$PARXL" eval missing valid.txt
    assert_contains stderr missing
}

test_lines_are_scored_on_their_own() {
    train_model
    local good='the old fox sees a red owl.'
    printf '%s\n' "$good" 'lwo der a sees xof dlo eht.' '' $'tab\there \e[2J' "$good" >lines.txt
    expect 0 "$PARXL" eval run lines.txt --per_line --json --eval_batch_size=3
    assert_json stdout 'map(.line) == [1, 2, 3, 4, 5] and map(.tokens) == [28, 28, 1, 14, 28]
        and .[0].loss + 0.5 < .[1].loss and (.[0].loss - .[4].loss | fabs < 1e-5)' -s
    local loss
    loss=$(jq -s '.[0].loss' stdout)
    printf '\n%s\n' "$good" >alone.txt
    expect 0 "$PARXL" eval run alone.txt --json --eval_batch_size=1
    assert_json stdout ".loss - $loss | fabs < 1e-5"

    expect 0 "$PARXL" eval run lines.txt --per_line
    assert_lacks stdout $'\e'
    assert_equal "$(awk -F '\t' 'NF == 4' stdout | wc -l)" 5
    assert_equal "$(sed -n 1p stdout | cut -f 3,4)" $'28\t'"$good"
}

sample() { "$PARXL" generate run --tokens=120 "$@"; }

test_a_slow_eval_shows_its_phase_on_a_terminal_and_then_clears_it() {
    train_model --total_steps=1
    mkfifo slow
    exec 3<>slow
    term_start 80 10 "$PARXL" eval run slow 3>&-
    term_wait reading
    cat valid.txt >&3
    exec 3>&-
    term_finish 0
    term_screen -S - >screen
    assert_matches screen '^loss +[0-9]'
    assert_lacks screen reading
}

test_a_name_in_the_wrong_place_is_explained() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt "${TINY[@]}" --total_steps=1
    local command
    for command in generate inspect watch; do
        expect 1 "$PARXL" $command text
        assert_contains stderr 'text does not exist. Did you mean runs/text?'
        expect 1 "$PARXL" $command other
        assert_contains stderr 'No such file'
    done
    expect 1 "$PARXL" train text.txt --teacher=text
    assert_contains stderr 'Did you mean runs/text?'
    expect 1 "$PARXL" generate text.txt
    assert_contains stderr 'Name a run folder'
    expect 1 "$PARXL" eval text.txt runs/text
    assert_contains stderr 'runs/text is a run folder, not a text. The model comes first'
}

test_a_run_folder_says_which_model_it_stands_for() {
    train_model --validation_frequency=20 --stop_at_step=30
    local command
    for command in 'eval run valid.txt' 'generate run/' 'embed run valid.txt' 'export run out'; do
        # shellcheck disable=SC2086
        expect 0 "$PARXL" $command
        assert_contains stderr 'run/best.safetensors, of step 20'
        assert_contains stderr 'newer checkpoint: run/checkpoints/step-000000030.safetensors'
    done
    expect 0 "$PARXL" generate run/best.safetensors
    assert_equal "$(<stderr)" ''
    rm run/best.safetensors
    expect 0 "$PARXL" generate run
    assert_contains stderr 'step-000000030.safetensors, of step 30'
    assert_lacks stderr newer
}

test_an_export_has_a_true_card_and_replaces_nothing() {
    train_model --total_steps=20 --arch_settle_steps=0
    expect 0 "$PARXL" export run out/model
    assert_json out/model/config.json '.blocks == "??" and .d_model == 16'
    assert_contains out/model/README.md '| Data | 4.0 kB of text |'
    assert_contains out/model/README.md \
        "| Validation | $(LC_ALL=C printf %.4f "$(jq -s last.loss run/metrics.jsonl)") |"
    local folder before
    for folder in run out/model; do
        before=$(folder_state $folder)
        expect 1 "$PARXL" export run $folder
        assert_contains stderr 'Name a new folder'
        assert_equal "$(folder_state $folder)" "$before"
    done
    (ulimit -f 4 && expect 1 "$PARXL" export run small)
    assert_equal "$(ls small)" ''
}

test_a_folder_of_texts_as_the_model_points_to_its_run() {
    mkdir notes
    make_text notes/a.txt
    expect 0 "$PARXL" train notes "${TINY[@]}" --total_steps=1
    expect 1 "$PARXL" generate notes/
    assert_contains stderr 'Did you mean runs/notes?'
}

test_generate() {
    train_model
    assert_equal "$(sample --seed=3)" "$(sample --seed=3)"
    refute [ "$(sample --seed=3)" = "$(sample --seed=4)" ]
    refute [ "$(sample)" = "$(sample)" ]
    local greedy
    greedy=$(sample --prompt='the old ' --temperature=0)
    assert_equal "${greedy:0:8}" 'the old '
    assert_equal "$(sample --prompt='the old ' --top_k=1)" "$greedy"
    assert_equal "$(sample --prompt='the old ' --top_p=1e-9)" "$greedy"
    assert_equal "$(sample --prompt='as is' --tokens=0)" 'as is'
}

test_generated_noise_is_safe_to_print() {
    train_model --total_steps=1
    expect 0 sample --temperature=1000 --tokens=5000 --seed=1 --prompt=$'\e[31m\xff'
    assert [ "$(wc -c <stdout)" -gt 5000 ]
    refute grep -qavx '.*' stdout
    refute grep -qaP '[\x00-\x08\x0b-\x1f\x7f-\x9f]' stdout
}

test_generate_streams_and_ends_with_its_reader() {
    train_model --total_steps=1
    sample --tokens=1000000000000 | head -c 100 >first
    assert_equal "$(wc -c <first)" 100
    STATUS=0
    sample >/dev/full 2>stderr || STATUS=$?
    assert_equal "$STATUS" 1
    assert_contains stderr 'standard output'
}

run_tests "$@"
