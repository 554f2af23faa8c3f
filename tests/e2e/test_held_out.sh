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
    seq -w 1 40000 >text
    train 0 run text
    held_out run 240000 >held
    assert_json <(sed 's/^0*//' held) \
        'length > 1200 and length < 2800 and (map(. / 8000 | floor) | unique | length) == 5' -s
    assert_equal "$(head -c 240000 run/tokens-train.cache | sort | cksum)" "$(cksum <text)"
    expect 0 "$PARXL" data text --split=valid
    assert_same_file stdout held
    expect 0 "$PARXL" data text --split=train
    assert_equal "$(sort stdout held | cksum)" "$(cksum <text)"
    expect 1 "$PARXL" data text --split=test
    expect 2 "$PARXL" data text --split=dev
}

# The second text is long enough for longer stretches, if it had no parent.
test_a_run_that_goes_on_is_not_scored_on_what_its_parent_saw() {
    seq -w 100001 200000 >text
    train 0 first text --num_eval_steps=1
    seq -w 200001 210000 >>text
    train 0 second text --init_checkpoint=first --num_eval_steps=1
    assert_lacks stdout warning
    assert_equal "$(held_out second 770000 | grep -v '^2' | cksum)" "$(held_out first 700000 | grep -v '^2' | cksum)"
}

test_a_score_is_marked_if_the_parent_may_have_seen_its_text() {
    cp "$ROOT"/tests/fixtures/format1/{bytes.safetensors,story.txt} .
    expect 0 "$PARXL" train story.txt --init_checkpoint=bytes.safetensors --run_dir=child --total_steps=1
    assert_contains stdout 'it has seen the validation text'
    expect 0 "$PARXL" train story.txt --init_checkpoint=child --run_dir=grandchild --total_steps=1
    assert_contains stdout 'it has seen the validation text'
    seq -w 1 9000 >lines
    train 0 sorted lines
    tac lines >shuffled
    jq -Rc '{text: .}' lines >records
    for text in shuffled records; do
        train 0 of_$text $text --init_checkpoint=sorted
        assert_contains stdout 'it has seen the validation text'
    done
    make_text valid 300 5
    train 0 whole story.txt --valid_file=valid
    train 0 pupil story.txt --teacher=whole
    assert_contains stdout 'it has seen the validation text'
    train 0 apart story.txt --teacher=whole --valid_file=valid
    assert_lacks stdout 'it has seen the validation text'
}

test_a_text_mostly_keeps_its_sides_when_it_is_wrapped_anew() {
    make_text lines 100000
    paste -d ' ' - - - - <lines >book
    fold -s -w 72 book >folded
    train 0 first book
    expect 0 "$PARXL" data book --split=valid
    tr -d ' \n' <stdout >before
    expect 0 "$PARXL" data folded --split=valid
    tr -d ' \n' <stdout | fold -w 40 >pieces
    assert test "$(grep -oFf pieces before | wc -l)" -gt $(($(wc -l <pieces) * 6 / 10))
    # In records the same text changes sides, and that is noticed although no line is as it was.
    jq -Rc '{text: .}' folded >records
    train 0 third records --init_checkpoint=first
    assert_contains stdout 'it has seen the validation text'
}

test_a_heading_in_common_does_not_mark_an_unrelated_text() {
    seq -s ' ' 10000 17999 | fold -w 48 | sed 's/$/\n= Plot =\n/' >first.txt
    make_text second.txt 40000
    sed -i 's/$/\n= Plot =\n/' second.txt
    train 0 first first.txt
    train 0 second second.txt --init_checkpoint=first
    assert_lacks stdout 'it has seen the validation text'
}

test_near_copies_of_a_record_stay_together() {
    local i
    {
        echo text,label
        for i in {1..400}; do printf '%s\n' "élan $i is here,$((i % 4))" "élan  $i is here.,$((i % 4))" "ÉLAN $i IS HERE,0"; done
    } >table.csv
    expect 0 "$PARXL" data table.csv --label_field=label --split=valid
    assert_json stdout 'length > 20 and (map(.text | scan("[0-9]+")) | group_by(.) | all(length == 3))' -s
    assert_json stdout 'all(.label == "0" or (.label | tonumber) == (.text | scan("[0-9]+") | tonumber) % 4)' -s
}

test_the_stages_of_a_search_read_the_same_tokens() {
    make_text text
    make_text valid 400 5
    start search "$PARXL" search text --valid_file=valid --run_dir=s "${TINY[@]}" --total_steps=600 --seeds=2
    wait_until test -e s/supernet/tokens-manifest.jsonl
    make_text more 900 3
    cat more >>text
    cat more >valid
    finish "$PID" 0
    assert_equal "$(cksum s/*/tokens-*.cache | cut -d ' ' -f 1 | sort -u | wc -l)" 2
}

test_only_the_runs_own_text_may_be_gone() {
    mkdir texts
    make_text texts/book
    train 0 run texts/book --stop_at_step=1
    train 1 run nope/book
    assert_matches stderr 'nope/book: No such file'
    cp -p texts/book original
    tr o 0 <original >texts/book
    touch -r original texts/book
    train 2 run texts/book
    assert_contains stderr 'training data has changed'
    rm -r texts
    train 0 run texts/book
}

test_a_resume_keeps_its_validation_text() {
    make_text text
    make_text valid 300 5
    train 0 whole text --valid_file=valid
    train 0 run text --valid_file=valid --stop_at_step=2
    make_text valid 900 6
    train 0 run text --valid_file=valid
    assert_contains stdout 'valid has changed'
    assert_same_file run/model.safetensors whole/model.safetensors
}

# Release 1.1 guessed that text's encoding. The scores are those that it went on to.
test_a_stored_run_resumes_on_the_text_that_it_read() {
    cp -r "$ROOT/tests/fixtures/format2/windows-1252/." .
    cp -r run bare
    expect 0 "$PARXL" train story.txt --run_dir=run --threads=1
    assert_lacks stdout warning
    assert_near run/metrics.jsonl '.[] | select(.step > 20).loss' '2.980563, 2.880144, 2.796730' -s
    # Nor does a part that only today's rules find take the place of what the run held out.
    cp -r bare split
    mkdir parts
    iconv -f windows-1252 -t utf-8 story.txt >parts/train.txt
    head -n 20 parts/train.txt >parts/valid.txt
    expect 0 "$PARXL" train parts --run_dir=split --threads=1
    assert_near split/metrics.jsonl '.[] | select(.step > 20).loss' '2.980563, 2.880144, 2.796730' -s
    rm bare/tokens-train.cache
    expect 1 "$PARXL" train story.txt --run_dir=bare --encoding=windows-1252
    assert_contains stderr 'Put the cache back'
}

test_repeats_within_a_text_are_told_from_a_validation_file_that_leaks() {
    seq 100000 103000 | awk '{ print; if (NR % 4 == 0) print "    my $self = shift; # as ever" }' >code
    train 0 own code
    assert_matches stdout 'warning: .*because this text repeats its own lines'
    assert_lacks stdout 'Remove the repeats'
    train 0 leak code --valid_file=code --num_eval_steps=1
    assert_contains stdout 'Remove the repeats'
}

# Threads search a million tokens each, and this copy lies across the border of two.
test_a_copy_is_found_anywhere_in_a_long_text() {
    make_text copied 300
    { seq 400000 | head -c $((2 ** 21 - 150)) || true; } >long
    cat copied >>long
    train 0 run long --valid_file=copied --threads=2 --stop_at_step=1
    assert_contains stdout '100% of the validation text is also training text'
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
    assert_lacks stdout 'also training text'
    tac twice/a >twice/b
    train 0 reordered twice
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
