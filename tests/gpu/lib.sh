# shellcheck shell=bash disable=SC2034
# What every device must do, on the real binary and in two test programs that lie beside it.
# shellcheck source=tests/e2e/lib_resume.sh
source "$(dirname "${BASH_SOURCE[0]}")/../e2e/lib_resume.sh"

REFERENCE=${PARXL%/*}/tests/unit/test_reference
AGAINST_CPU=${PARXL%/*}/tests/gpu/test_against_cpu
CUDA_HOME=${CUDA_HOME:-/usr/local/cuda}
# The drivers never free what they take, and PoCL's compiler sets a signal stack of its own.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0:use_sigaltstack=0
unset OCL_ICD_VENDORS

# need DEVICE
need() { [[ $("$PARXL" --version) == *", $1 ("* ]] || skip "no $1 device is found"; }

# on DEVICE PROGRAM...: a test program must run some test, and pass.
on() {
    PARXL_TEST_DEVICE=$1 expect 0 env -C "$ROOT" "${@:2}"
    assert_matches stderr 'PASSED  \] [1-9]'
}

# check_resume DEVICE [FLAG...]
check_resume() {
    make_unbroken --device="$1" "${@:2}"
    for step in 3 5 8; do
        expect 0 "${TRAIN[@]}" --run_dir=broken --stop_at_step=$step
    done
    expect 0 "${TRAIN[@]}" --run_dir=broken
    assert_as_unbroken broken
}

# check_move DEVICE: a run that goes to the device and back is the CPU's, but for rounding.
check_move() {
    make_unbroken --opt_name=adam --max_lr=0.001
    expect 0 "${TRAIN[@]}" --run_dir=moved --stop_at_step=3
    expect 0 "${TRAIN[@]}" --run_dir=moved --stop_at_step=7 --device="$1"
    assert_contains stdout "parxl train --run_dir=moved --device=$1"
    assert_matches moved/training.log 'machine: .*B of .*B; 1 thread'
    expect 0 "${TRAIN[@]}" --run_dir=moved
    assert_same_scores moved/metrics.jsonl unbroken/metrics.jsonl
    expect 0 "$PARXL" eval moved text --json
    local loss
    loss=$(jq .loss stdout)
    expect 0 "$PARXL" eval moved text --json --device="$1"
    assert_near stdout .loss "$loss"
}

# spoil PROGRAM TEXT OTHER: makes ./spoilt, whose kernels have another text of the same length.
spoil() {
    assert_equal "${#2}" "${#3}"
    local at
    at=$(grep -obaF -m 1 -- "$2" "$1")
    cp "$1" spoilt
    printf %s "$3" | dd of=spoilt bs=1 seek="${at%%:*}" conv=notrunc status=none
}
