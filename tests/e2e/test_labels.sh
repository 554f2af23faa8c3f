#!/usr/bin/env bash
# Labelled data in the forms that people have it, and what a classifier says of its labels.
# shellcheck disable=SC2016 source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

# rows COUNT LABEL...: lines of TEXT,LABEL, with the labels in turn. A text's last word tells which.
rows() {
    awk -v count="$1" -v labels="${*:2}" 'BEGIN {
        srand(1); kinds = split(labels, label, " "); split("old red fox owl sees the a hill", word, " ")
        for (i = 0; i < count; i++) {
            for (j = 0; j < 8; j++) printf "%s ", word[1 + int(rand() * 8)]
            printf "zone%c,%s\n", 97 + i % kinds, label[1 + i % kinds]
        } }'
}

table() { echo text,label && rows "$@"; }

# train TEXT FLAG...: too briefly for the encoder, so that what it knows is the n-grams'.
train() {
    rm -rf run
    expect 0 "$PARXL" train "$@" --objective=classify --run_dir=run --d_model=16 --total_steps=2 \
        --threads=1 --plot_frequency=0
    cat stdout stderr >said
}

assert_labels() {
    expect 0 "$PARXL" inspect run --json
    assert_equal "$(jq -r '.labels | join(" ")' stdout)" "$1"
}

test_missing_labels_are_skipped_unless_plainly_a_class() {
    table 120 fruit NA tool >r.csv
    train r.csv
    assert_contains said 'skipped 40 records for having the label "NA"'
    assert_labels 'fruit tool'
    table 120 0 1 2 -1 >hidden.csv
    train hidden.csv
    assert_labels '0 1 2'
    table 120 -1 0 1 >mood.csv
    train mood.csv
    assert_labels '-1 0 1'
    assert_lacks said skipped
    rows 1 NA >>mood.csv
    train mood.csv
    assert_labels '-1 0 1'
    table 120 EU NA >regions.csv
    train regions.csv
    assert_contains said '"NA" is taken as a class'
}

test_the_spellings_of_a_label_are_one_class() {
    { table 120 spam no 1 && rows 9 Spam NO 1.0 && rows 3 SPAM No 1.00; } >mixed.csv
    train mixed.csv
    assert_contains said '"Spam" is taken as "spam"'
    assert_lacks said 'fewer than'
    assert_labels '1 no spam'
    table 30 sPaM No 1.0 >other.csv
    expect 0 "$PARXL" eval run other.csv --json
    assert_json stdout '[.accuracy, .tokens] == [1, 30]'
    table 120 a A 1.1 1.10 >apart.csv
    train apart.csv
    assert_labels '1.1 1.10 A a'
}

test_a_label_field_needs_a_classifier() {
    table 120 a b >table.csv
    expect 2 "$PARXL" train table.csv --label_field=label
    assert_contains stderr '--objective=classify'
    assert_missing runs
}

test_values_that_are_no_classes_are_named() {
    for joined in 'tool#fruit' 'tool#urgent' 'tool|fruit|bird' "\"['a','b']\""; do
        table 120 fruit tool bird "$joined" >joined.csv
        train joined.csv
        assert_contains said "several labels, such as \"${joined//\"/}\""
    done
    # shellcheck disable=SC2046
    table 300 $(LC_ALL=C seq 0.2 0.2 5) >scores.csv
    train scores.csv
    assert_contains said 'seem to be scores'
    table 120 'C#' 'C++' 'A/V' >names.csv
    train names.csv
    assert_lacks said seem
}

test_numbers_keep_their_form_and_order() {
    table 240 {0..11}.0 >floats.csv
    train floats.csv
    assert_labels "$(echo {0..11}.0)"
    rows 90 8.2 0.1 '["x"]' | sed 's/\(.*\),\(.*\)/{"text": "\1", "label": \2}/' >rows.jsonl
    train rows.jsonl
    assert_labels '0.1 8.2 x'
}

test_a_test_part_without_labels_is_not_scored() {
    mkdir kaggle glue
    table 120 a b | tee kaggle/train.csv >glue/train.csv
    table 9 a b | cut -d, -f1 >kaggle/test.csv
    table 9 -1 >glue/test.csv
    for folder in kaggle glue; do
        train $folder
        assert_contains said 'the test part is not scored'
        refute grep -q '^ *Test ' said
    done
}

test_the_row_is_as_long_as_the_texts() {
    table 200 a b | sed "2,\$s/^/$(printf 'and so on %.0s' {1..60})/" >long.csv
    train long.csv --tokenizer=word
    assert_json run/config.json '.seq_len == 256'
    assert_matches said 'Validation +accuracy 100.0%'
    table 200 a b >short.csv
    train short.csv --tokenizer=word
    assert_json run/config.json '.seq_len == 128'
}

test_every_form_gives_the_clean_tables_model() {
    table 90 bird fruit tool >clean.csv
    train clean.csv
    expect 0 "$PARXL" classify run clean.csv --top_k=3
    mv stdout wanted
    rows 90 bird fruit tool | sed 's/\(.*\),\(.*\)/__label__\2 \1/' >fasttext.txt
    sed 's/\(.*\),\(.*\)/"\1";\2 \r/; 1s/ //; 1s/^/\xef\xbb\xbf/' clean.csv >excel.csv
    tr , '\t' <clean.csv | iconv -t UTF-16 >unicode.txt
    rows 90 bird fruit tool | sed 's/\(.*\),\(.*\)/{"label": "\2", "text": "\1"}/' >rows.jsonl
    for form in fasttext.txt excel.csv unicode.txt rows.jsonl; do
        train $form
        expect 0 "$PARXL" classify run clean.csv --top_k=3
        assert cmp stdout wanted
    done
}

test_a_folder_for_each_class() {
    mkdir -p mail/{ham,spam}
    rows 120 ham spam | awk -F, '{ print $1 >("mail/" $2 "/" NR ".txt") }'
    train mail
    assert_labels 'ham spam'
    echo 'Sorted mail.' >mail/README.md
    tar czf mail.tgz mail
    train mail.tgz
    assert_labels 'ham spam'
    table 20 ham spam >new.csv
    expect 0 "$PARXL" eval run new.csv --json
    assert_json stdout '.accuracy == 1'
}

test_folders_that_may_not_be_the_classes_are_refused() {
    mkdir -p mail/{ham,spam}/{2023,2024} desk/{training,testing,sales}
    rows 120 ham spam | awk -F, '{ print $1 >("mail/" $2 "/" (2023 + int(NR / 61)) "/" NR ".txt") }'
    expect 1 "$PARXL" train mail --objective=classify --run_dir=run
    assert_matches stderr 'mail/ham/2023/.* and .*mail/spam/2023/.* do not lie side by side'
    rows 120 training testing sales | awk -F, '{ print $1 >("desk/" $2 "/" NR ".txt") }'
    expect 1 "$PARXL" train desk --objective=classify --run_dir=run
    assert_contains stderr 'A folder of that name is taken for a split'
}

test_spellings_of_a_label_in_any_script_or_precision() {
    table 240 Спам Спам спам Änderung Änderung änderung >cases.csv
    train cases.csv
    assert_labels 'Änderung Спам'
    table 120 8.199999999999999 0.1 >long.csv
    train long.csv
    sed 's/8.199999999999999/8.2/' long.csv >short.csv
    expect 0 "$PARXL" eval run short.csv --json
    assert_json stdout '.accuracy == 1 and .tokens == 120'
}

test_json_labels_that_cannot_be_classes() {
    rows 120 9007199254740992 9007199254740993 | sed 's/\(.*\),\(.*\)/{"text":"\1","label":\2}/' >ids.jsonl
    expect 1 "$PARXL" train ids.jsonl --objective=classify --run_dir=run
    assert_contains stderr 'ids.jsonl, line 1, has a label that is too long a number'
    rows 120 a b c | jq -cR 'split(",") | {text: .[0], "label": (if .[1] == "c" then ["a", "b"] else .[1] end)}' >lists.jsonl
    train lists.jsonl
    assert_contains said 'skipped 40 of 120 records for having no label or several'
}

test_a_header_in_an_odd_place_shifts_no_answer_in_silence() {
    table 120 a b >table.csv
    train table.csv
    printf 'text\nzonea\n' >lines.txt
    expect 0 "$PARXL" classify run lines.txt
    assert_contains stderr 'took its first line, "text", as a header'
    cat table.csv table.csv >twice.csv
    expect 0 "$PARXL" classify run twice.csv
    assert_equal "$(tail -n +122 stdout | cut -f1)" "$(tail -n +2 table.csv | cut -d, -f2)"
}

# Both texts have the same words, so only their places tell the label.
test_the_texts_of_a_pair_stay_apart() {
    { echo premise,hypothesis,label && rows 200 a b |
        sed 's/\(.*\) zonea/\1 yes,no/; s/\(.*\) zoneb/\1 no,yes/'; } >pairs.csv
    train pairs.csv
    expect 0 "$PARXL" eval run pairs.csv --json
    assert_json stdout '.accuracy == 1'
    expect 0 "$PARXL" classify run pairs.csv
    assert_equal "$(cut -f1 stdout)" "$(tail -n +2 pairs.csv | cut -d, -f3)"

    table 20 a b >single.csv
    for command in classify eval; do
        expect 1 "$PARXL" $command run single.csv
        assert_contains stderr 'single.csv has single texts, and this model was trained on pairs'
    done
    expect 1 "$PARXL" classify run - <<<'yes'
    assert_equal "$(cat stdout)" ''
}

test_a_pair_keeps_an_empty_text_and_the_start_of_a_short_one() {
    { echo first,second,label && rows 200 a b | sed 's/\(.*\) zonea/\1,/; s/\(.*\) zoneb/,\1/'; } >gaps.csv
    tail -n +2 gaps.csv | jq -cR 'split(",") | {first: .[0], second: .[1], "label": .[2]}' >gaps.jsonl
    { echo first,second,label && rows 200 a b | sed 's/ zone/,zone/'; } >long.csv
    for file in gaps.csv gaps.jsonl long.csv; do
        train $file --tokenizer=word --seq_len=8
        assert_matches said 'Validation +accuracy 100.0%'
        assert_lacks said '<unk>'
        expect 0 "$PARXL" classify run $file
        assert_equal "$(cut -f1 stdout)" "$(rows 200 a b | cut -d, -f2)"
    done
    echo ,,a >>long.csv
    expect 0 "$PARXL" classify run long.csv
    assert_equal "$(tail -n 1 stdout)" $'\t'
}

test_a_model_reads_no_other_column_than_its_own() {
    table 90 a b | sed 1s/text/body/ >mail.csv
    train mail.csv --text_field=body
    for header in first,second,message id,text,message; do
        printf '%s\nAnn,Lee,zonea\n' $header >new.csv
        expect 1 "$PARXL" classify run new.csv
        assert_contains stderr 'has no column "body"'
    done
}

test_the_likeliest_labels_and_the_score_of_each() {
    table 120 a b c >clean.csv
    train clean.csv
    assert_matches said 'commonest label would score [0-9.]+%'
    expect 0 "$PARXL" classify run clean.csv --top_k=9 --json
    assert_json stdout 'all(.labels | length == 3 and (map(.probability) | (add - 1 | fabs) < 1e-4 and
        . == (sort | reverse))) and all(.labels[0].label == .label)' -s
    table 12 a a b >wrong.csv
    expect 0 "$PARXL" eval run wrong.csv --json
    assert_json stdout '.labels == [{label: "a", precision: 1, recall: 0.5, count: 8},
        {label: "b", precision: 0, recall: 0, count: 4}, {label: "c", precision: 0, recall: null, count: 0}]'
    expect 0 "$PARXL" eval run wrong.csv
    assert_matches stdout '^ +0.0000 +- +0  c$'
}

test_ngrams_read_unseen_words_by_their_letters() {
    table 120 a b | sed 's/zonea/unhappy/; s/zoneb/gladly/' >moods.csv
    printf 'happiness\ngladdened\n' >new.txt
    train moods.csv
    expect 0 "$PARXL" classify run new.txt
    assert_equal "$(cut -f1 stdout | xargs)" 'a b'
    train moods.csv --ngram_buckets=0
    assert_lacks run/model.safetensors ngrams.weight
}

run_tests "$@"
