#!/usr/bin/env bash
# classify and fill, and the other commands on an encoder. tests/reference/interop.sh compares their
# numbers with PyTorch's.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

# train OBJECTIVE FLAG...: into a folder of that name. A line's label is its verb, or stands for it.
train() {
    make_text lines.txt 12000
    awk 'BEGIN { print "body,verb"; name["hides"] = "=1+1"; name["wakes"] = "\"\033[31m,\"\"red\""
            name["greets"] = "007"; name["follows"] = "-2"; name["sees"] = "sees" }
        { print $0 "," name[$4] }' lines.txt >table.csv
    local labels=()
    [[ $1 != classify ]] || labels=(--label_field=verb)
    expect 0 "$PARXL" train table.csv --text_field=body "${labels[@]}" --objective="$1" --run_dir="$1" \
        "${TINY[@]}" --tokenizer=word --mem_len=0 --seq_len=12 --batch_size=16 --architecture=sf \
        --plot_frequency=0 --total_steps=100 "${@:2}"
}

line_with() { echo "the old fox $1 a red owl."; }
has_lines() { (($(wc -l <"$1") == $2)); }

test_a_label_stays_text() {
    train classify
    for verb in sees hides wakes greets follows; do line_with $verb; done >new.txt
    expect 0 "$PARXL" classify classify new.txt
    assert_equal "$(cut -f 1 stdout | paste -s -d ' ')" "sees '=1+1 \"?[31m,\"\"red\" '007 -2"
    assert_equal "$(grep -cE $'\t0\\.[5-9][0-9]{3}$' stdout)" 5
    expect 0 "$PARXL" classify classify new.txt --json
    assert_json stdout 'map(.label) == ["sees", "=1+1", "?[31m,\"red", "007", "-2"] and
        map(.line) == [1, 2, 3, 4, 5]' -s
    expect 0 "$PARXL" inspect classify --json
    assert_json stdout '.objective == "classify" and (.labels | length) == 5 and .accuracy == 1 and
        (has("perplexity") | not)'
}

test_every_text_keeps_its_row() {
    train classify
    printf '%s\n' id,body "1,$(line_with sees)" 2, "3,\"$(line_with $'\nfollows')\"" '4, ' \
        "5,$(line_with sees) a b c d e f" >new.csv
    expect 0 "$PARXL" classify classify new.csv
    assert_equal "$(cut -f 1 stdout | paste -s -d /)" sees//-2//sees
    assert_contains stderr '2 of 5 texts had no tokens and got no label; the first is record 2'
    assert_contains stderr "1 of 5 texts passed the model's 12 tokens and lost the rest; the first is record 5"
    expect 0 "$PARXL" classify classify new.csv --json
    assert_json stdout 'map([.record, .label, .dropped_tokens]) ==
        [[1, "sees", null], [2, null, null], [3, "-2", null], [4, null, null], [5, "sees", 3]]' -s
    sed -i 1s/body/words/ new.csv
    expect 1 "$PARXL" classify classify new.csv
    assert_contains stderr 'has no column "body". Its columns are: id, words'
    expect 1 "$PARXL" classify classify "$(line_with sees)"
    assert_contains stderr "echo 'SENTENCE' | parxl classify MODEL -"
}

test_a_live_pipe_is_labelled_line_by_line() {
    train classify
    mkfifo lines
    start live sh -c 'exec "$@" <lines' - "$PARXL" classify classify -
    exec 3>lines
    printf '%s\nthe old fox fol' "$(line_with sees)" >&3
    wait_until has_lines live.out 1
    echo 'lows a red owl.' >&3
    wait_until has_lines live.out 2
    exec 3>&-
    finish "$PID" 0
    assert_equal "$(cut -f 1 live.out | paste -s -d /)" sees/-2
}

# There are more lines than one group holds.
test_a_line_gets_the_same_among_any_others() {
    train classify --total_steps=5
    awk '{ for (i = 0; i < 5; i++) print substr($0 " " $0, 1, 1 + (NR * 7 + i * i) % 70) }' lines.txt >many.txt
    assert [ "$(wc -l <many.txt)" -gt 1100 ]
    "$PARXL" classify classify many.txt --json --threads=2 | sed -n '1~97p' >among
    sed -n '1~97p' many.txt | while IFS= read -r line; do
        "$PARXL" classify classify - --json <<<"$line"
    done >alone
    assert_json among '[., $alone] | transpose | length > 10 and
        all(.[0].label == .[1].label and (.[0].probability - .[1].probability | fabs) < 1e-5)' \
        -s --slurpfile alone alone
}

# The F1 is 4/5 for `sees`, of which one text of three is missed, and 2/3 for the label that took it.
test_eval_scores_a_table() {
    train classify
    printf '%s\n' verb,body "sees,$(line_with sees)" "sees,$(line_with sees) a b c d e f" \
        "sees,$(line_with follows)" "-2,$(line_with follows)" "flies,$(line_with sees)" sees, >test.csv
    expect 0 "$PARXL" eval classify test.csv --json
    assert_json stdout '.accuracy == 0.75 and (.macro_f1 - 11 / 15 | fabs) < 1e-9 and .tokens == 4 and
        .confusions == [{"label": "sees", "taken_for": "-2", "count": 1}] and (has("perplexity") | not)'
    assert_contains stderr '1 of 5 texts have a label that is not in the training data, such as "flies"'
    assert_contains stderr '1 of 5 texts are longer than'
    assert_contains stderr 'skipped 1 of 6 records for having no text'
    sed -i 1s/verb/kind/ test.csv
    expect 0 "$PARXL" eval classify test.csv --label_field=kind
    assert_matches stdout '^accuracy +0.7500$'
    expect 1 "$PARXL" eval classify lines.txt
    assert_contains stderr 'needs records with a text and a label'
}

test_eval_gives_the_logged_scores_of_pretraining() {
    make_text valid.txt 2000 7
    local objective
    for objective in mlm electra; do
        train $objective --total_steps=10 --valid_file=valid.txt
        expect 0 "$PARXL" eval $objective/model.safetensors valid.txt --json
        assert_json stdout '($log | map(select(.kind == "valid")) | last) as $logged | .tokens > 0 and
            (to_entries | all(.value == $logged[.key] or (.value - $logged[.key] | fabs) < 1e-5))' \
            --slurpfile log $objective/metrics.jsonl
    done
}

# Most tokens are not replaced, so a discriminator that suspects none is mostly right.
test_the_summary_says_what_the_discriminator_catches() {
    train electra --total_steps=30
    local recall
    recall=$(jq -s 'map(select(.kind == "valid")) | last.disc_recall * 100' electra/metrics.jsonl)
    assert_contains stdout "It catches $(printf %.1f "$recall")% of the replaced tokens."
}

test_fill_guesses_each_mask() {
    train mlm --total_steps=300
    expect 0 "$PARXL" fill mlm 'the [MASK] fox [MASK] a red owl.' --json
    assert_json stdout 'map(.guesses | map(.text | ltrimstr(" "))) as [$first, $second] |
        ($first - ["old", "red", "quiet", "small", "wild", "pale"]) == [] and
        ($second | sort) == ["follows", "greets", "hides", "sees", "wakes"] and
        all(.guesses | map(.probability) | . == (sort | reverse) and add > 0.5 and add <= 1)' -s
    expect 0 "$PARXL" fill mlm 'the old fox [MASK] a red owl.'
    assert_equal "$(grep -cE $'^0\\.[0-9]{4}\t [a-z]+s$' stdout)" 5
    refused 'has no [MASK]' fill mlm 'the [mask]'
    refused 'has 11 tokens, and this model reads 10' fill mlm 'a b c d e f g h i j [MASK]'
    refused 'byte 2 of the text is not UTF-8' fill mlm $'a\xe9 [MASK]'
    refused 'goes in quotes' fill mlm the '[MASK]'
}

# refused MESSAGE ARGUMENT...
refused() {
    expect 2 "$PARXL" "${@:2}"
    assert_contains stderr "$1"
}

test_a_command_that_does_not_suit_names_one_that_does() {
    local objective
    for objective in lm electra classify; do train $objective --total_steps=1; done
    refused 'To use this one: parxl generate' classify lm lines.txt
    refused 'To use this one: parxl generate' fill lm '[MASK]'
    refused '--label_field needs a classifier' eval lm table.csv --label_field=verb
    refused 'To use this one: parxl fill' generate electra
    refused '--objective=classify --init_checkpoint=MODEL' classify electra lines.txt
    refused '--per_token needs a language model' eval electra lines.txt --per_token
    refused 'To use this one: parxl classify' fill classify '[MASK]'
    refused 'To use this one: parxl classify' eval classify lines.txt --per_line
}

test_an_encoders_card_has_its_own_figures() {
    train classify
    expect 0 "$PARXL" export classify out
    assert_matches out/README.md '^\| Validation \| 0\.[0-9]{4} \| `accuracy` 1.0000, `macro_f1` 1.0000'
    assert_contains out/README.md '| Rows read | 1.6'
    refute grep -qi perplexity out/README.md
    assert_json out/config.json '.id2label[.label2id["=1+1"] | tostring] == "=1+1"'
}

run_tests "$@"
