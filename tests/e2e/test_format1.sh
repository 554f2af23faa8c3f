#!/usr/bin/env bash
# Files that release 1.0.0 wrote, and the values that it got from them. Every later release must pass
# this as it stands: never write the files again, and add a folder and a test for a new format.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

STEP_60=run/checkpoints/step-000000060.safetensors

copy_fixtures() { cp -r "$ROOT/tests/fixtures/format1/." .; }

need_sentencepiece() {
    [[ $("$PARXL" --version) == *"SentencePiece: yes"* ]] || skip "built without SentencePiece"
}

# assert_writes MODEL FLAG TEXT
assert_writes() {
    expect 0 "$PARXL" generate "$1" --prompt='the old' --tokens=30 --top_k=0 --top_p=1 \
        --temperature=0.8 "$2"
    assert_equal "$(<stdout)" "$3"
}

test_a_byte_model() {
    copy_fixtures
    expect 0 "$PARXL" inspect bytes.safetensors --json
    assert_json stdout '[.format_version, .kind, .step, .parameters, .architecture] ==
        [1, "final", 600, 13344, "sfsf"] and .config.norm == "post"'
    expect 0 "$PARXL" eval bytes.safetensors other.txt --json
    assert_near stdout '.loss, .bits_per_byte, .tokens' '0.503975, 0.727082, 633'
    assert_writes bytes.safetensors --temperature=0 'the old fox sees the quiet fox sees t'
    assert_writes bytes.safetensors --seed=3 $'the old river.\nthe small garden!\nthe '
}

test_the_models_of_a_run() {
    need_sentencepiece
    copy_fixtures
    expect 0 "$PARXL" inspect "$STEP_60" --json
    assert_json stdout '[.format_version, .kind, .step, .parameters, .architecture] ==
        [1, "checkpoint", 60, 10408, "ff"] and .config.cutoffs == [24, 48]'
    assert_near stdout .mixture '0.0765360, 0.800088, 0.123376, 0.281856, 0.426959, 0.291185'
    expect 0 "$PARXL" eval "$STEP_60" other.txt --json
    assert_near stdout '.loss, .argmax_perplexity, .tokens' '2.257209, 10.06280, 344'
    assert_writes "$STEP_60" --seed=3 $'the old kivg\nthe rieesw cin sege.\nthat wild s..\nthat red'
    # The folder stands for its best model, which is that of step 40.
    expect 0 "$PARXL" eval run other.txt --json
    assert_near stdout '.loss, .argmax_perplexity, .bits_per_byte' '2.430426, 13.02960, 1.908037'
}

# The row of step 63 is a mean that began before the stop.
assert_run_is_finished() {
    assert_contains stdout 'resuming run from step 60'
    assert_lacks stdout 'changed:'
    assert_lacks stdout warning
    assert_json run/metrics.jsonl 'map(select(.kind == "train").step) == [range(7; 120; 7), 120]' -s
    assert_near run/metrics.jsonl '.[] | select(.step | IN(56, 63, 98)).loss' \
        '2.438835, 2.278736, 2.208619' -s
    assert_near run/metrics.jsonl '.[] | select(.kind == "valid") | .step, .loss' \
        '40, 2.252431, 80, 1.971708, 120, 1.887489' -s
    assert_equal "$(cut -f 1 run/checkpoint_metrics.tsv | xargs)" "step 40 80 120"
    expect 0 "$PARXL" inspect run/model.safetensors
}

test_a_run_resumes_from_its_token_cache() {
    need_sentencepiece
    copy_fixtures
    expect 0 "$PARXL" train --run_dir=run --threads=1
    assert_run_is_finished
}

test_a_run_resumes_from_its_text() {
    need_sentencepiece
    copy_fixtures
    rm run/tokens-train.cache
    expect 0 "$PARXL" train story.txt --run_dir=run --threads=2
    assert_run_is_finished
}

test_a_run_is_watched() {
    copy_fixtures
    expect 0 "$PARXL" watch run --once
    assert_contains stdout stopped
    assert_contains stdout 9.51
}

run_tests "$@"
