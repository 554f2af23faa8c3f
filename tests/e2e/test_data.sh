#!/usr/bin/env bash
# Data through the real binary: the forms of a text, refusals, pipes and the token cache.
source "$(dirname "$0")/lib.sh"

train() { expect "$1" "$PARXL" train --run_dir="$2" "${TINY[@]}" --total_steps=4 "${@:3}"; }
losses() { jq -c '[.kind, .step, .loss]' "$1/metrics.jsonl"; }

test_every_form_of_a_text_scores_the_same() {
    make_text plain.txt
    echo 'a “café” for 5 €' >>plain.txt
    train 0 run plain.txt
    expect 0 "$PARXL" eval run plain.txt --json
    assert_json stdout ".tokens == $(wc -c <plain.txt) - 1"
    jq .loss stdout >expected
    mkdir forms forms/folder
    sed 's/$/\r/' plain.txt | iconv -f UTF-8 -t UTF-16 >forms/utf16
    tr '\n' '\r' <plain.txt >'forms/old mac.pdf'
    jq -Rc '{text: .}' plain.txt | gzip >forms/packed
    head -c 512 /dev/zero | cat forms/packed - >'forms/padded as on a tape'
    split -l 7 -d plain.txt forms/folder/part
    for form in forms/* -; do
        expect 0 "$PARXL" eval run "$form" --json <plain.txt
        assert_equal "$form $(jq .loss stdout)" "$form $(<expected)"
    done
}

test_one_line_of_100_megabytes() {
    head -c 100000000 < <(yes 'so many words' | tr '\n' ' ') >line.txt
    make_text valid
    train 0 run line.txt --tokenizer=word --num_eval_steps=1 --threads=2 --valid_file=valid
    # 14 bytes make 3 words; then come one more and <eos>.
    assert_matches stdout '^data: 21,428,573 tokens'
}

test_bad_texts_leave_nothing() {
    mkdir texts texts/folder
    : >texts/empty
    echo 'a few words' >texts/short
    echo '%PDF-1.7' >texts/paper
    printf '{"text": "a"}\n{"text": \n' >texts/json
    make_text whole
    gzip <whole >whole.gz
    head -c 200 whole.gz >texts/cut
    for case in missing:'No such file' empty:empty folder:'no text' short:'too short' paper:PDF \
        json:'line 2' cut:gzip; do
        train 1 runs/x "texts/${case%%:*}"
        assert_contains stderr "texts/${case%%:*}"
        assert_contains stderr "${case#*:}"
        assert_missing runs
    done
}

test_an_empty_validation_text_or_a_terminal_is_refused() {
    make_text text.txt
    train 1 run text.txt --valid_file=- </dev/null
    assert_matches stderr 'standard input.*empty'
    term_start 100 10 "$PARXL" train - --no-ui
    term_finish 1
    term_screen -S - >screen
    assert_contains screen 'standard input is a terminal'
    assert_missing runs
}

test_many_odd_files_crowd_out_no_warning() {
    mkdir texts
    make_text texts/text.txt
    local i
    for i in {1..30}; do
        echo '%PDF-1.7' >"texts/paper$i"
        printf 'caf\xe9\n' >"texts/old$i"
    done
    printf 'né\0\n' >texts/stray
    train 0 run texts
    assert_contains stdout 'left out 30 files in other formats'
    assert_matches stdout 'left out 30 files in unknown encodings.*--encoding'
    assert_contains stdout 'stray: replaced 1 stray byte'
    train 0 other texts --encoding=utf-8
    assert_equal "$(grep -c 'replaced 1 stray byte' stdout)" 3
    assert_contains stdout 'in all there are 31 files with stray bytes'
}

test_a_piped_run_resumes_from_its_cache() {
    make_text text.txt
    train 0 whole text.txt
    train 0 piped - --stop_at_step=1 < <(cat text.txt)
    train 0 piped - --stop_at_step=2 < <(cat text.txt)
    train 2 piped - < <(tac text.txt)
    assert_contains stderr 'training data has changed'
    mkfifo silent
    exec 3<>silent
    expect 0 "$PARXL" train --run_dir=piped --threads=1 <&3
    assert_equal "$(losses piped)" "$(losses whole)"
}

test_a_torn_cache_and_a_lost_text() {
    make_text text.txt
    train 0 whole text.txt --tokenizer=word
    train 0 run text.txt --tokenizer=word --stop_at_step=1
    truncate -s 100 run/tokens-train.cache
    train 0 run text.txt --tokenizer=word --stop_at_step=2
    assert_same_file run/tokens-train.cache whole/tokens-train.cache
    rm text.txt
    train 0 run text.txt --tokenizer=word
    assert_equal "$(losses run)" "$(losses whole)"
}

test_a_folder_that_holds_its_own_run() {
    mkdir corpus
    make_text corpus/a.txt
    train 0 corpus/runs/x corpus --stop_at_step=2
    train 0 corpus/runs/x corpus
    assert_file corpus/runs/x/model.safetensors
}

run_tests "$@"
