#!/usr/bin/env bash
# The validation text: where it comes from, when a score on it flatters, and what a resume allows.
source "$(dirname "$0")/lib.sh"

train() { expect "$1" "$PARXL" train --run_dir="$2" "${TINY[@]}" --total_steps=4 "${@:3}"; }
losses() { jq -c 'select(.kind == "train") | [.step, .loss]' "$1/metrics.jsonl"; }

# held_out RUN BYTES: the validation text of a byte run on a text of that size.
held_out() {
    local kept
    kept=$(tail -c 96 "$1/tokens-train.cache" | od -An -j 40 -N 8 -t u8)
    head -c "$2" "$1/tokens-train.cache" | tail -c +$((kept + 1))
}

test_the_held_out_text_comes_from_all_over() {
    seq -w 1 8000 >text
    train 0 new text
    held_out new 40000 >held
    assert_json <(sed 's/^0*//' held) 'length == 400 and (map(. / 800 | floor) | unique | length) == 10' -s
    assert_equal "$(head -c 40000 new/tokens-train.cache | sort | cksum)" "$(cksum <text)"
    train 0 old text --data_rules=1
    assert_equal "$(held_out old 40000)" "$(tail -n 400 text)"
    expect 0 "$PARXL" train --derive_from=old --run_dir=derived --total_steps=1 --preset=quick
    assert_equal "$(held_out derived 40000)" "$(tail -n 400 text)"
    cp text other
    expect 0 "$PARXL" train other --derive_from=old --run_dir=elsewhere --total_steps=1
    assert_equal "$(held_out elsewhere 40000)" "$(<held)"
}

test_validation_text_that_is_training_text() {
    mkdir twice
    make_text twice/a 20000
    make_text fresh 2000 7
    train 0 clean twice/a --test_file=fresh
    assert_lacks stdout 'also training text'
    train 0 same twice/a --valid_file=twice/a --num_eval_steps=1 --stop_at_step=1
    assert_contains stdout 'warning: 100% of the validation text is also training text'
    train 0 same
    assert_contains stdout '100% of the validation text'
    { cat fresh && awk 'NR % 10 == 0' twice/a; } >half
    train 0 mixed twice/a --test_file=half --tokenizer=word
    assert_matches stdout '(4[5-9]|5[0-5])% of the test text is also training text'
    cp twice/a twice/b
    train 0 copy twice
    assert_matches stdout '([89].|100)% of the validation text'
}

test_unknown_tokens() {
    make_text text
    sed 's/old/<unk>/g; s/the/<unk>/g' text >marked
    for _ in {1..50}; do echo 'the fox vanishes'; done >other
    train 0 run text --tokenizer=word
    assert_lacks stdout '<unk>, because'
    expect 0 "$PARXL" eval run marked --json
    assert_json stdout '.unknown_share == 0'
    assert_lacks stderr warning
    expect 0 "$PARXL" eval run other --json
    assert_json stdout '.unknown_share == 0.25'
    assert_contains stderr '25% of the tokens of other are <unk>'
    expect 0 "$PARXL" train other --init_checkpoint=run --run_dir=tuned --total_steps=1
    assert_contains stdout '25% of the tokens of the training text are <unk>'
    train 0 bytes text
    expect 0 "$PARXL" eval bytes other --json
    assert_json stdout 'has("unknown_share") | not'
}

is_past() { (($(newest_step run) > $1)); }

# The second start finds a sound cache, and the first makes one.
test_emptying_the_cache_has_no_effect() {
    make_text text 40000
    for _ in 1 2; do
        start trainer "$PARXL" train text --run_dir=run "${TINY[@]}" --total_steps=1000000 \
            --checkpoint_frequency=20
        wait_until has_text trainer.out 'saved checkpoint'
        cp run/tokens-train.cache sound
        : >run/tokens-train.cache
        wait_until is_past $(($(newest_step run) + 40))
        kill -TERM "$PID"
        finish "$PID" 143
        cp sound run/tokens-train.cache
    done
}

test_a_validation_text_may_come_later_but_not_go() {
    make_text text
    make_text valid 300 5
    train 0 whole text
    train 0 run text --stop_at_step=2
    train 0 run text --valid_file=valid
    assert_equal "$(losses run)" "$(losses whole)"
    assert_json run/metrics.jsonl "map(select(.kind == \"valid\"))[-1].tokens == $(wc -c <valid) - 1" -s
    train 0 apart text --valid_file=valid --stop_at_step=2
    train 2 apart text --valid_file=
    assert_contains stderr 'had a validation text, and now there is none'
}

test_the_file_that_differs_is_named() {
    mkdir t
    for name in a b c; do make_text t/$name; done
    for step in 1 2; do
        assert "$PARXL" train t --run_dir=run "${TINY[@]}" --stop_at_step=$step >t/train.log
    done
    train 2 run t
    assert_contains stderr 'train.log is new'
    train 0 run t --exclude='*.log' --stop_at_step=3
    sed -i 1s/./X/ t/b
    train 2 run t
    assert_contains stderr 'b has changed'
    rm t/a
    train 2 run t
    assert_contains stderr 'a is no longer there'
}

test_a_silent_pipe_as_the_tokenizer_can_be_stopped() {
    make_text text
    mkfifo silent.model
    start trainer "$PARXL" train text --run_dir=run --sp_model_prefix=silent
    wait_until holds_the_pipe
    kill -TERM "$PID"
    finish "$PID" 143
}

holds_the_pipe() { [[ $(readlink "/proc/$PID/fd/"*) == *silent.model* ]]; }

run_tests "$@"
