#!/usr/bin/env bash
# Line by line: live scores, the scores of tokens, and vectors.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

GOOD='the old fox sees a red owl.'

train_model() {
    make_text text.txt
    expect 0 "$PARXL" train text.txt --run_dir=run "${TINY[@]}" --architecture=sf \
        --total_steps=150 --plot_frequency=0 "$@"
}

has_lines() { (($(wc -l <"$1") == $2)); }

test_a_live_pipe_is_answered_line_by_line() {
    train_model --total_steps=1
    mkfifo log
    local command
    for command in 'eval --per_line --json' 'eval --in_context --json' embed; do
        # shellcheck disable=SC2086
        start live sh -c 'exec "$@" <log' - "$PARXL" $command run -
        exec 3>log
        printf 'a\nthe old' >&3
        wait_until has_lines live.out 1
        echo ' fox' >&3
        wait_until has_lines live.out 2
        exec 3>&-
        finish "$PID" 0
        # shellcheck disable=SC2086
        expect 0 "$PARXL" $command run - <<<$'a\nthe old fox'
        assert_same_numbers live.out stdout
    done
}

assert_same_numbers() {
    assert_json "$1" '[., $other] | map([.. | numbers]) | (.[0] | length) > 0 and
        (transpose | all((.[0] - .[1] | fabs) <= 1e-4 * (1 + (.[1] | fabs))))' -s --slurpfile other "$2"
}

# They are sorted into batches, and there are more than one group holds.
test_a_line_gets_the_same_among_any_others() {
    train_model --total_steps=20 --mem_len=5
    awk '{ for (i = 0; i < 12; i++) print substr($0 $0, 1, (NR * 7 + i * i) % 45) }' text.txt >lines.txt
    assert [ "$(wc -l <lines.txt)" -gt 1100 ]
    local command
    for command in 'eval --per_line --json' embed; do
        # shellcheck disable=SC2086
        "$PARXL" $command run lines.txt --threads=2 | jq -c 'del(.line)' | sed -n '1~97p' >among
        # shellcheck disable=SC2086
        sed -n '1~97p' lines.txt | while IFS= read -r line; do
            "$PARXL" $command run - <<<"$line"
        done | jq -c 'del(.line)' >alone
        assert_same_numbers among alone
    done
}

test_lines_in_context_are_one_text() {
    train_model --seq_len=1 --mem_len=12 --total_steps=20
    head -n 9 text.txt >lines.txt
    { echo && cat lines.txt; } >whole.txt
    expect 0 "$PARXL" eval run whole.txt --json --eval_batch_size=1
    local loss
    loss=$(jq .loss stdout)
    expect 0 "$PARXL" eval run lines.txt --in_context --json
    assert_json stdout "(map(.loss * .tokens) | add) / (map(.tokens) | add) - $loss | fabs < 1e-5" -s
}

test_the_surprising_token_is_shown() {
    train_model
    printf '%s\n' "${GOOD/sees/seXs}" $'é\e[2J' >lines.txt
    expect 0 "$PARXL" eval run lines.txt --per_token --json
    assert_json stdout '(.[0].per_token | max_by(.loss) | [.text, .start, .end]) == ["X", 14, 15]
        and all((.per_token | map(.loss) | add / length) - .loss | fabs < 1e-5)
        and (.[1].per_token | map(.text))[:3] == ["", "é", "\ufffd"]' -s
    expect 0 "$PARXL" eval run lines.txt --per_token
    assert_lacks stdout $'\e'
    assert_matches stdout $'^\t[0-9.]+\t14\tX$'

    term_start 80 10 "$PARXL" eval run lines.txt --per_token
    term_finish 0
    term_screen -S - >screen
    assert_contains screen "${GOOD/sees/seXs}"
    assert_contains screen 'é?[2J'
    term_screen -S - -e >screen
    assert_matches screen $'\e\\[4[13]mX'
}

# assert_spans LINE SPANS
assert_spans() {
    expect 0 "$PARXL" eval run - --per_token --json <<<"$1"
    assert_json stdout ".per_token | map([.start, .end]) == $2"
}

# Ⱥ has two bytes, and three in lower case.
test_offsets_are_in_the_line_as_it_was_written() {
    train_model --tokenizer=word --lowercase --total_steps=1
    assert_spans $' ȺȺ \tOld fox' '[[1, 5], [7, 10], [11, 14], [14, 15]]'
}

test_so_are_those_of_subwords() {
    [[ $("$PARXL" --version) == *"SentencePiece: yes"* ]] || skip "built without SentencePiece"
    train_model --tokenizer=sentencepiece --lowercase --total_steps=1
    assert_spans 'Ⱥ Old fox' '[[0, 2], [2, 2], [2, 2], [2, 6], [6, 10], [10, 11]]'
}

# The model reads T as t, ﬁ as fi, ½ as 1/2 and ｶﾞ as ガ, drops spaces, and has an unknown token.
# The spans are SentencePiece's own.
test_so_are_those_of_a_given_model() {
    [[ $("$PARXL" --version) == *"SentencePiece: yes"* ]] || skip "built without SentencePiece"
    train_model --tokenizer=sentencepiece --sp_model_prefix="$ROOT/tests/fixtures/folding" --total_steps=1
    assert_spans '  The  ﬁx ｶﾞ中 ½ owl ' \
        '[[2, 4], [4, 5], [5, 7], [7, 7], [7, 10], [10, 11], [11, 12], [12, 21], [21, 22], [22, 24], [24, 28]]'
}

test_scores_and_vectors_name_their_records() {
    train_model --total_steps=1
    printf '%s\n' '{"body": "one\ntwo"}' '{"body": "three"}' >records.jsonl
    expect 0 "$PARXL" eval run records.jsonl --per_line --json --text_field=body
    assert_json stdout 'map([.line, .record, .tokens]) == [[1, 1, 4], [2, 1, 4], [3, 2, 6]]' -s
    expect 0 "$PARXL" embed run records.jsonl --text_field=body
    assert_json stdout 'map([.line, .record]) == [[1, 1], [3, 2]]' -s
}

test_vectors() {
    train_model
    printf '%s\n' "$GOOD" "${GOOD/red/old}" '12345 67890' '' >lines.txt
    expect 0 "$PARXL" embed run lines.txt
    mv stdout vectors
    assert_json vectors 'def dot(a; b): [a, b] | transpose | map(.[0] * .[1]) | add;
        map(.embedding) | all(length == 16 and (dot(.; .) - 1 | fabs) < 1e-5)
        and dot(.[0]; .[1]) > dot(.[0]; .[2]) + 0.05' -s
    expect 0 "$PARXL" embed run lines.txt --npy=out.npy
    assert_contains out.npy "'shape': (4, 16)"
    od -An -v -j 128 -t f4 out.npy >stored
    jq '.embedding[]' vectors >printed
    assert_same_numbers stored printed

    cp out.npy before.npy
    expect 1 "$PARXL" embed run missing.txt --npy=out.npy
    assert_same_file out.npy before.npy
    assert_equal "$(echo out.npy*)" out.npy
    expect 2 "$PARXL" embed run text.txt --npy=lines.txt

    mkfifo endless
    start stopped sh -c 'exec "$@" <endless' - "$PARXL" embed run - --npy=out.npy
    exec 3>endless
    wait_until test -s out.npy.parxl-tmp
    kill -INT "$PID"
    finish "$PID" 130
    assert_same_file out.npy before.npy
    assert_equal "$(echo out.npy*)" out.npy
}

run_tests "$@"
