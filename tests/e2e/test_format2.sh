#!/usr/bin/env bash
# Files that release 1.1.0 wrote, and the values that it got from them. Every later release must pass
# this as it stands: never write the files again.
source "$(dirname "$0")/lib.sh"

copy_fixtures() { cp -r "$ROOT/tests/fixtures/format2/." "$ROOT/tests/fixtures/format1/other.txt" .; }

test_the_best_model_of_a_search() {
    copy_fixtures
    expect 0 "$PARXL" inspect run --json
    assert_json stdout '[.format_version, .kind, .step, .parameters, .architecture] ==
        [2, "best", 40, 5767, "ff"]'
    expect 0 "$PARXL" eval run other.txt --json
    assert_near stdout '.loss, .argmax_perplexity, .tokens' '2.668904, 14.86464, 135'
    expect 0 "$PARXL" watch run --once
    assert_contains stdout stopped
}

# It has a shuffled text, embedding dropout, a target cost and an early finish.
test_a_run_resumes() {
    copy_fixtures
    expect 0 "$PARXL" train --run_dir=run --threads=1
    assert_contains stdout 'resuming run from step 60'
    assert_lacks stdout 'changed:'
    assert_lacks stdout warning
    assert_near run/metrics.jsonl '.[] | select(.step | IN(56, 63, 112)).loss' \
        '2.474333, 2.335961, 2.013119' -s
    assert_near run/metrics.jsonl '.[] | select(.kind == "valid") | .step, .loss' \
        '40, 2.670452, 80, 2.179517, 120, 2.032884' -s
}

test_an_encoder() {
    copy_fixtures
    expect 0 "$PARXL" eval electra.safetensors other.txt --json
    assert_near stdout '.gen_loss, .tokens' '1.738883, 96'
    expect 0 "$PARXL" fill electra.safetensors 'the [MASK]ld fox' --json
    assert_json stdout '.guesses | map(.text) == ["i", "a", "o", "h", "l"]'
    assert_near stdout '.guesses[0].probability' 0.299143
}

test_a_classifier() {
    copy_fixtures
    head -n 2 other.txt >lines.txt
    expect 0 "$PARXL" classify classifier.safetensors lines.txt --json
    assert_json stdout 'map(.label) == ["follows", "sees"]' -s
    assert_near stdout '.[].probability' '0.9294, 0.9298' -s
}

# assert_like_stored RUN: it has the settings of stored.json that concern a fixed stack, and no pointer.
# shellcheck disable=SC2016
assert_like_stored() {
    assert_json "$1/config.json" '.pointer_len == 0 and
        (. as $new | $old[0] | del(.seed, .arch_lr, .arch_prior) | to_entries | all($new[.key] == .value))' --slurpfile old stored.json
}

# It was stopped in its last heat. The values are those of release 1.1.0 going on; 30 steps blow the
# rounding up to the fourth digit.
test_a_search_carries_on() {
    tar -xzf "$ROOT/tests/fixtures/format2/search.tar.gz"
    cp search/sf-seed0/config.json stored.json
    expect 0 "$PARXL" search --run_dir=search --seeds=2 --threads=1
    assert_json search/search.json '.winner == "f" and (.stacks | map(.architecture) == ["f", "sf", "ff"]) and
        ([[.stacks[] | .early_loss, .losses[]], [2.9654, 2.8935, 2.8897, 2.9964, 2.9535, 2.9983, 2.9733, 2.8979, 2.8987]] |
            transpose | all(.[0] - .[1] | fabs < 0.003))'
    assert_like_stored search/sf-seed1

    # Likewise the stacks that it had not begun.
    rm -r search
    tar -xzf "$ROOT/tests/fixtures/format2/search.tar.gz"
    rm -r search/*-seed0 search/search.json
    expect 0 "$PARXL" search --run_dir=search --seeds=1 --threads=1
    assert_like_stored search/sf-seed0
}

run_tests "$@"
