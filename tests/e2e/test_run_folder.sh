#!/usr/bin/env bash
# Damaged, newer and foreign files in a run folder, and a second trainer on it.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "$0")/lib_resume.sh"

# crc32c FILE...: of their bytes in a row, as 8 digits.
crc32c() {
    local crc=0xffffffff byte
    for byte in $(cat "$@" | od -An -v -tu1); do
        crc=$((crc ^ byte))
        for _ in {1..8}; do
            crc=$((crc >> 1 ^ (crc & 1) * 0x82f63b78))
        done
    done
    printf %08x $((crc ^ 0xffffffff))
}

# A sound file without tensors, as docs/checkpoints.md describes it.
write_version_9() {
    printf '\110\0\0\0\0\0\0\0{"__metadata__":{"checksum":"crc32c:' >front
    printf '%-28s' '","format_version":"9"}}' >back
    { cat front && crc32c front back && cat back; } >"$1"
}

# assert_refused TEXT [FLAG...]: at two starts in a row, and run/ stays as it is.
assert_refused() {
    folder_state run >before
    for _ in 1 2; do
        expect 1 "${TRAIN[@]}" --run_dir=run "${@:2}"
        assert_contains stderr "$1"
    done
    folder_state run | diff before -
}

test_damaged_checkpoints_are_set_aside() {
    make_unbroken --keep_checkpoint_max=5
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=9
    truncate -s -1 "$(checkpoint run 9)"
    flip_bit "$(checkpoint run 8)" 50000
    expect 0 "${TRAIN[@]}" --run_dir=run
    assert_equal "$(grep -c 'step-000000008.safetensors is damaged' stdout)" 1
    assert_file "$(checkpoint run 9).damaged"
    assert_file "$(checkpoint run 8).damaged"
    assert_as_unbroken run
}

test_without_a_good_checkpoint_it_refuses_every_time() {
    make_corpus
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=5
    : >"$(checkpoint run 5)"
    # Byte 72 is the version: its 3 becomes a 7.
    flip_bit "$(checkpoint run 4)" 72 4
    assert_contains "$(checkpoint run 4)" '"format_version":"7"'
    assert_refused "No checkpoint in run/checkpoints is good"
    mv run/checkpoints lost
    assert_refused "would overwrite run/best.safetensors"
    mv lost run/checkpoints
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=1 --skip_restore
    assert_equal "$(newest_checkpoint run)" "$(checkpoint run 1)"
}

test_a_newer_format_is_refused_as_such() {
    make_corpus
    expect 0 "${TRAIN[@]}" --run_dir=run --stop_at_step=1
    write_version_9 "$(checkpoint run 2)"
    assert_refused "format version 9, which is newer"
    assert_lacks stderr damaged
    expect 1 "$PARXL" inspect run
    assert_contains stderr "Upgrade parxl"
}

test_a_model_file_in_the_place_of_a_checkpoint_is_refused() {
    make_unbroken
    cp unbroken/model.safetensors "$(checkpoint unbroken $LAST_STEP)"
    expect 1 "${TRAIN[@]}" --run_dir=unbroken --epochs=3
    assert_matches stderr 'step-000000010.safetensors .* --init_checkpoint'
    assert_same_file unbroken/model.safetensors "$(checkpoint unbroken $LAST_STEP)"
}

test_a_second_trainer_is_refused_until_the_first_is_dead() {
    make_corpus
    TRAIN+=(--run_dir=run --total_steps=100000000 --checkpoint_frequency=0 --plot_frequency=0)
    start first "${TRAIN[@]}"
    wait_until has_text first.out "saved checkpoint"
    expect 1 "${TRAIN[@]}"
    assert_contains stderr "process $PID"
    expect 1 "${TRAIN[@]}" --skip_restore
    assert_contains stderr "process $PID"
    assert_file "$(checkpoint run 0)"
    kill -KILL "$PID"
    finish "$PID" 137
    expect 0 "${TRAIN[@]}" --stop_at_step=1
}

test_files_of_the_user_survive_pruning_and_skip_restore() {
    local theirs=(notes.txt checkpoints/step-1.safetensors checkpoints/mine.safetensors
        checkpoints/step-000000001.safetensors.bak kept/step-000000001.safetensors
        plots/paper.png logs/train/events.out.tfevents.1.host.v2) file
    make_corpus
    TRAIN+=(--run_dir=run --keep_checkpoint_max=1)
    expect 0 "${TRAIN[@]}" --stop_at_step=1
    cp "$(checkpoint run 1)" original
    mkdir -p run/kept run/plots
    for file in "${theirs[@]}"; do
        cp original "run/$file"
    done
    expect 0 "${TRAIN[@]}"
    assert_equal "$(echo run/checkpoints/step-0*.safetensors)" "$(checkpoint run "$LAST_STEP")"
    expect 0 "$PARXL" inspect run/best.safetensors
    expect 0 "${TRAIN[@]}" --skip_restore --stop_at_step=2
    for file in "${theirs[@]}"; do
        assert_same_file original "run/$file"
        rm "run/$file"
    done
    expect 0 "${TRAIN[@]}" --run_dir=fresh --stop_at_step=2
    diff <(cd run && find . -type f | tr -d 0-9 | sort) <(cd fresh && find . -type f | tr -d 0-9 | sort)
}

test_a_place_that_is_no_run_folder_is_refused() {
    make_corpus
    expect 1 "${TRAIN[@]}" --run_dir=text
    assert_contains stderr "text is a file"
    mkdir run
    echo '{"mine": true}' >run/config.json
    assert_refused "would overwrite run/config.json" --skip_restore
}

run_tests "$@"
