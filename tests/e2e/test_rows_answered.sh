#!/usr/bin/env bash
# Answer N of classify and embed belongs to row N, and a text means the same in every normal form.
source "$(dirname "$0")/lib.sh"

# train_classifier FIRST SECOND [FLAG...]: each of the two words is its own label.
train_classifier() {
    { echo text,label && for i in {1..60}; do printf '%s\n' "$1 $i,$1" "$2 $i,$2"; done; } >train.csv
    expect 0 "$PARXL" train train.csv --objective=classify --run_dir=run --d_model=16 --num_heads=2 \
        --d_ffn=32 --architecture=sf --threads=1 --total_steps=60 "${@:3}"
}

# assert_answers LABELS TEXT [FLAG...]: a dash stands for no label.
assert_answers() {
    cat >piped
    expect 0 "$PARXL" classify run "${@:2}" <piped
    assert_equal "$(cut -f 1 stdout | sed 's/^$/-/' | xargs)" "$1"
    expect 0 "$PARXL" classify run "${@:2}" --json <piped
    assert_equal "$(jq -r '.label // "-"' stdout | xargs)" "$1"
    expect 0 "$PARXL" embed run "${@:2}" --npy=vectors.npy <piped
    assert_contains vectors.npy "'shape': ($(wc -w <<<"$1"), 16)"
}

test_every_row_gets_its_answer() {
    train_classifier pear crow --tokenizer=word
    printf 'text\npear\n""\ncrow\n\npear\n' >one-column.csv
    assert_answers 'pear - crow - pear' one-column.csv
    printf 'id,text\n0,pear\n1,\n,\n\n2,"crow\ncrow"\n3,\n' >gaps.csv
    assert_answers 'pear - - crow -' gaps.csv
    assert_answers 'pear - - crow -' - <gaps.csv
    printf 'id\ttext\n0\tpear\n1\tcrow\n' >new.txt
    assert_answers 'pear crow' new.txt
    printf 'id\tWhen was the request received by the help desk?\ttext\n0\tnow\tcrow\n' >long.txt
    assert_answers crow long.txt
    printf '%s\n' '{"id": 1}' '{"text": "crow"}' '{"text": null}' >gaps.jsonl
    assert_answers '- crow -' gaps.jsonl
    printf 'crow, text, crow\n\npear\n' >lines.txt
    assert_answers 'crow - pear' lines.txt
    for columns in '["pear", "crow"]' '{"0": "pear", "1": "crow"}'; do
        printf '{"text": %s}\n\n\n' "$columns" >columns.json
        expect 1 "$PARXL" classify run columns.json
        assert_contains stderr 'one record whose "text" is a list'
        assert_equal "$(<stdout)" ''
    done
    printf 'id,body\n0,pear\n' >body.csv
    expect 1 "$PARXL" embed run body.csv
    assert_contains stderr 'Its columns are: id, body'
}

test_each_file_of_a_folder_gets_one_answer_and_is_named() {
    train_classifier pear crow --tokenizer=word
    mkdir -p inbox/old
    printf 'pear\n\npear' >inbox/a.txt
    printf 'crow\ncrow\n' >inbox/old/$'b\t\e.txt'
    assert_answers 'pear crow' inbox </dev/null
    expect 0 "$PARXL" classify run inbox --top_k=2
    assert_equal "$(cut -f 5 stdout)" $'inbox/a.txt\ninbox/old/b ?.txt'
    expect 0 "$PARXL" embed run inbox
    assert_json stdout 'map(.file) == ["inbox/a.txt", "inbox/old/b ?.txt"]' -s
    tar -cf one.tar inbox/a.txt
    assert_answers 'pear - pear' one.tar </dev/null
    printf 'text\npear\ncrow\n' >inbox/table.csv
    assert_answers 'pear crow pear crow' inbox </dev/null
}

test_normal_forms_score_alike() {
    local tokenizer
    for tokenizer in word sentencepiece; do
        [[ $tokenizer == word || $("$PARXL" --version) == *"SentencePiece: yes"* ]] ||
            skip "words pass; built without SentencePiece"
        train_classifier café 가방 --tokenizer=$tokenizer --skip_restore
        sed $'s/é/e\u0301/g; s/가방/\u1100\u1161\u1107\u1161\u11bc/g' train.csv >nfd.csv
        refute cmp -s train.csv nfd.csv
        expect 0 "$PARXL" eval run train.csv --json
        assert_json stdout '.accuracy == 1'
        mv stdout expected
        expect 0 "$PARXL" eval run nfd.csv --json
        assert_same_file stdout expected
    done
}

run_tests "$@"
