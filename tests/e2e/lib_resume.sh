# shellcheck shell=bash disable=SC2034
# For tests that break a run, resume it, and compare it with one that was never broken.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Two epochs of 5 steps on make_corpus's text, with dropout, noise and memory on. The frequencies
# share no factor, so stops fall inside a log mean, on and off checkpoints, plots and validations.
SHORT_RUN=("${TINY[@]}" --epochs=2 --dropout_rate=0.2 --gumbel_scale=1 --arch_freeze_steps=2
    --skip_threshold=0 --log_frequency=3 --checkpoint_frequency=4 --plot_frequency=7
    --keep_checkpoint_max=2 --eval_batch_size=2 --no-ui)
LAST_STEP=10

make_corpus() {
    mkdir corpus
    make_text text 1000
    head -c 190 text >corpus/train.txt
    tail -c 80 text >corpus/valid.txt
    tail -c 160 text | head -c 60 >corpus/test.txt
    TRAIN=("$PARXL" train corpus "${SHORT_RUN[@]}")
}

# make_unbroken [FLAG...]: the corpus, the command TRAIN with these flags, and its run in unbroken/.
# shellcheck disable=SC2120
make_unbroken() {
    make_corpus
    TRAIN+=("$@")
    expect 0 "${TRAIN[@]}" --run_dir=unbroken
}

# checkpoint RUN STEP
checkpoint() { printf '%s/checkpoints/step-%09d.safetensors' "$1" "$2"; }

newest_checkpoint() {
    local files=("$1"/checkpoints/step-*.safetensors)
    echo "${files[-1]}"
}

count_checkpoints() { find "$1/checkpoints" -name '*.safetensors' | wc -l; }

assert_step() {
    expect 0 "$PARXL" inspect "$1" --json
    assert_json stdout ".step == $2"
}

rows_without_times() { jq -c 'del(.seconds, .tokens_per_second)' "$1/metrics.jsonl"; }

# assert_as_unbroken RUN
assert_as_unbroken() {
    local file
    assert_same_file "$(newest_checkpoint "$1")" "$(newest_checkpoint unbroken)"
    for file in model.safetensors best.safetensors config.json checkpoint_metrics.tsv; do
        assert_same_file "$1/$file" "unbroken/$file"
    done
    rows_without_times "$1" >rows
    rows_without_times unbroken | diff rows - >&2 || fail "$1/metrics.jsonl differs"
    # curves.png shows the run's name; the logs' tests compare it under equal names.
    assert diff -r -x curves.png "$1/plots" unbroken/plots
    assert_equal "$(ls -A "$1")" "$(ls -A unbroken)"
    (($(count_checkpoints "$1") <= $(count_checkpoints unbroken))) ||
        assert test "$(count_checkpoints "$1")" -le "$(jq .keep_checkpoint_max "$1/config.json")"
    assert_equal "$(find "$1" -name '*.parxl-tmp')" ""
}

# build_faults [NAME]: builds faults.c or NAME.c, which says what its variables do.
# Then: "${FAULTY[@]}" VARIABLE=value COMMAND...
# shellcheck disable=SC2120
build_faults() {
    cc -shared -fPIC -Wall -Wextra -Werror "$ROOT/tests/e2e/${1:-faults}.c" -o faults.so -ldl
    FAULTY=(env LD_PRELOAD="$PWD/faults.so" ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0")
}

# flip_bit FILE BYTE [MASK]
flip_bit() {
    local byte
    byte=$(od -An -tu1 -j "$2" -N 1 "$1")
    printf '%b' "\\0$(printf %o $((byte ^ ${3:-2})))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
