#!/usr/bin/env bash
# parxl generate as a script uses it: prompts that end anywhere, stops, JSON, and a live session.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

# The model learns these by heart.
PILOT='The harbour pilot sleeps.'
KEEPER='One lighthouse keeper waves at zoë!'

train_sentences() {
    [[ $1 != sentencepiece || $("$PARXL" --version) == *"SentencePiece: yes"* ]] ||
        skip "built without SentencePiece"
    local i
    for ((i = 0; i < 300; i++)); do
        if ((i * i % 7 < 2)); then echo "$PILOT"; else echo "$KEEPER"; fi
    done >text.txt
    expect 0 "$PARXL" train text.txt --run_dir=run "${TINY[@]}" --architecture=sf --batch_size=8 \
        --seq_len=16 --total_steps=150 --dropout_rate=0 --plot_frequency=0 --tokenizer="$1" "${@:2}"
}

greedy() { expect 0 "$PARXL" generate run --temperature=0 "$@"; }

# Cuts the lines at every byte after their first letter.
assert_every_start_is_completed() {
    local line end LC_ALL=C
    for line in "$PILOT" "$KEEPER"; do
        for ((end = 1; end <= ${#line}; end++)); do
            echo "${line:0:end}" >>prompts
            echo "$line" >>expected
        done
    done
    greedy --interactive --stop='\n' <prompts
    assert_same_file stdout expected
}

test_subwords_complete_a_prompt_that_ends_anywhere() {
    train_sentences sentencepiece
    assert_every_start_is_completed
    greedy --prompt='The harb' --tokens=2 --json
    assert_json stdout '.text == "our pilot" and (.tokens | map(.text)) == ["our", " pilot"]'
    local id
    id=$("$PARXL" eval run - --per_token --json <<<"$PILOT" | jq '.per_token[1].id')
    assert_json stdout ".tokens[0].id == $id"
    # However wild the draw, it agrees with the prompt and is one of the word's spellings.
    expect 0 "$PARXL" generate run --prompt='The harb' --temperature=1000 --tokens=1 --seed=1 \
        --num_samples=40 --json
    assert_json stdout 'map(select(.text == "our")) | length | . > 2 and . < 38' -s
}

test_words_complete_a_prompt_that_ends_anywhere() {
    train_sentences word
    assert_every_start_is_completed
    greedy --prompt='The zebra' --tokens=1
    assert_matches stdout '^The zebra( [^ ]+)?$'
}

test_stops() {
    train_sentences word
    greedy --prompt=The --stop=sleeps --stop='r pi' --stop='ur pilot s'
    assert_equal "$(<stdout)" 'The harbou'
    greedy --prompt='The harbour' --stop=harbour --stop='\n' --json
    assert_json stdout '[.text, .finish_reason, .stop] == [" pilot sleeps.", "stop", "\n"]'
    # What was held back as a possible stop is text after all.
    greedy --prompt=The --stop='pilot wakes' --tokens=2 --json
    assert_json stdout '[.text, .finish_reason, .stop] == [" harbour pilot", "length", null]'
    greedy --prompt=The --stop='pilot wakes' --tokens=3 --num_samples=2
    assert_equal "$(<stdout)" "$PILOT"$'\n\n'"$PILOT"
    expect 2 "$PARXL" generate run --stop=
    assert_contains stderr "--stop='\\n'"
}

test_samples_and_their_log_probabilities() {
    train_sentences byte --total_steps=40
    local flags=(--seed=5 --temperature=1.5 --top_k=9 --tokens=12 --json)
    expect 0 "$PARXL" generate run "${flags[@]}" --num_samples=4
    mv stdout samples
    assert_json samples 'map(.text) | unique | length == 4' -s
    assert_json samples 'all(.text == (.tokens | map(.text) | add))' -s
    assert_equal "$("$PARXL" generate run "${flags[@]}")" "$(head -n 1 samples)"

    greedy --tokens=12 --repetition_penalty=50 --stop='\n' --json
    mv stdout sample
    assert_json sample '.tokens | map(.id) | length > 5 and (unique | length) == length'
    jq -r .text sample >line.txt
    # A sample without a prompt has nothing to point at.
    expect 0 "$PARXL" eval run line.txt --per_token --json --pointer_len=0
    assert_json sample '[.tokens[:5], $scored[0].per_token[:5]] | transpose |
        all(.[0].log_probability + .[1].loss | fabs < 1e-4)' --slurpfile scored stdout
}

test_a_prompt_comes_from_a_file_or_a_pipe() {
    train_sentences word
    { cat text.txt text.txt text.txt && printf 'One lighth'; } >prompt.txt
    greedy --prompt_file=prompt.txt --stop='\n'
    assert_equal "$(<stdout)" "$(cat text.txt text.txt text.txt)"$'\n'"$KEEPER"
    greedy --prompt_file=- --tokens=2 --json <prompt.txt
    assert_json stdout '.text == "ouse keeper"'
    greedy --prompt_file=prompt.txt --interactive --tokens=1 --json <<<$'\xef\xbb\xbfouse ke\r\nou'
    assert_json stdout 'map(.text) == ["eper", "se"]' -s
    greedy --prompt_file=/dev/null --tokens=1
    expect 1 "$PARXL" generate run --prompt_file=missing.txt
    assert_contains stderr missing.txt
    expect 2 "$PARXL" generate run --prompt_file=prompt.txt --prompt=The
    expect 2 "$PARXL" generate run --prompt_file=- --interactive
}

test_each_line_of_a_session_is_answered_at_once() {
    train_sentences word
    mkfifo typed
    start session sh -c 'exec "$@" <typed' - "$PARXL" generate run --interactive --temperature=0 \
        --stop='\n'
    exec 3>typed
    echo 'The h' >&3
    wait_until has_text session.out "$PILOT"
    echo 'One ' >&3
    wait_until has_text session.out "$KEEPER"
    exec 3>&-
    finish "$PID" 0
}

# A line mostly repeats the last. With nothing to go by, each of the 8 letters is as likely.
test_the_first_token_from_an_empty_memory_gets_its_true_odds() {
    awk 'BEGIN { for (i = 0; i < 40000; i++) print substr("abcdefgh", 1 + int(i / 100) % 8, 1) "x" }' \
        >text.txt
    sort -u text.txt >lines.txt
    expect 0 "$PARXL" train text.txt --valid_file=text.txt "${TINY[@]}" --run_dir=run \
        --architecture=sf --batch_size=16 --total_steps=400 --plot_frequency=0
    expect 0 "$PARXL" eval run lines.txt --per_token --json
    assert_json stdout 'map(.per_token[0].loss) | add / length - (8 | log) | fabs < 0.2' --slurp
}

run_tests "$@"
