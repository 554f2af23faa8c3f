#!/usr/bin/env bash
# Files that release 2.0.0 wrote, and the values that it got from them. Every later release must pass
# this as it stands: never write the files again.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

copy_fixtures() { cp -r "$ROOT/tests/fixtures/format3/." "$ROOT/tests/fixtures/format1/other.txt" .; }

need_sentencepiece() {
    [[ $("$PARXL" --version) == *"SentencePiece: yes"* ]] || skip "built without SentencePiece"
}

test_a_model_with_a_pointer() {
    copy_fixtures
    expect 0 "$PARXL" eval pointer.safetensors other.txt --eval_batch_size=1 --json
    assert_near stdout '.perplexity, .perplexity_without_pointer, .tokens' '5.2288, 21.3191, 633'
}

test_the_stack_that_a_search_found() {
    need_sentencepiece
    copy_fixtures
    expect 0 "$PARXL" inspect run --json
    assert_json stdout '[.format_version, .kind, .step, .parameters, .architecture] ==
        [3, "best", 40, 8684, "sff"]'
    expect 0 "$PARXL" eval run other.txt --json
    assert_near stdout '.loss, .bits_per_byte, .tokens' '2.559880, 2.632955, 451'
    expect 0 "$PARXL" eval run/checkpoints/step-000000060.safetensors other.txt --json
    assert_near stdout .loss 2.268791
    expect 0 "$PARXL" watch run --once
    assert_contains stdout stopped
}

# Sixty steps magnify the rounding, which differs between processors.
assert_run_is_finished() {
    assert_contains stdout 'resuming run from step 60'
    assert_lacks stdout 'changed:'
    assert_near run/metrics.jsonl '.[] | select(.step == 63).loss' 2.456283 -s
    assert_json run/metrics.jsonl '[map(select(.kind | IN("valid", "test")).loss), [2.4995, 1.9954, 1.7539, 1.7856]] |
        transpose | all(.[0] - .[1] | fabs < 0.003)' -s
}

test_a_run_resumes_from_its_tokens() {
    need_sentencepiece
    copy_fixtures
    expect 0 "$PARXL" train --run_dir=run --threads=1
    assert_run_is_finished
}

test_a_run_resumes_from_its_text_and_holds_out_the_same() {
    need_sentencepiece
    copy_fixtures
    rm run/tokens-*.cache run/tokens-manifest.jsonl
    expect 0 "$PARXL" train story.txt --test_file=other.txt --run_dir=run --threads=1
    assert_run_is_finished
}

test_a_classifier_of_pairs_with_ngrams() {
    copy_fixtures
    awk 'BEGIN { print "first,second" } NR <= 3 { print $1, $2, $3 "," $4, $5, $6, $7 }' other.txt >pairs.csv
    expect 0 "$PARXL" classify classifier.safetensors pairs.csv --json
    assert_json stdout 'map(.label) == ["follows", "sees", "sees"]' -s
    assert_near stdout '.[].probability' '0.914655, 0.960031, 0.849606' -s
}

run_tests "$@"
