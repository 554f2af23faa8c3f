#!/usr/bin/env bash
# The kernels under Oclgrind, which sees races and accesses out of bounds. It exits with 0 whatever
# it finds, so its log decides.
# shellcheck source=tests/gpu/lib.sh
source "$(dirname "$0")/lib.sh"

# grind PROGRAM CASE: what Oclgrind says goes to `findings`, and what it ran to `stdout`.
grind() {
    local driver
    driver=$(compgen -G '/usr/lib/oclgrind/liboclgrind-rt-icd.so') || skip "Oclgrind is not installed"
    echo "$driver" >oclgrind.icd
    PARXL_TEST_DEVICE=opencl OCL_ICD_VENDORS=$PWD/oclgrind.icd OCLGRIND_LOG=$PWD/findings \
        OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1 OCLGRIND_CHECK_API=1 OCLGRIND_MAX_ERRORS=5 \
        OCLGRIND_INST_COUNTS=1 run "$@"
}

test_no_kernel_has_a_race_or_leaves_its_arrays() {
    grind "$AGAINST_CPU" 'slow_*'
    assert_equal "$STATUS $(<findings)" "0 "
    sed -n 's/^KERNEL \([a-z_]*\)(.*/\1/p' "$ROOT"/src/gpu/*.cl | sort >kernels
    sed -n "s/^Instructions executed for kernel '\(.*\)':/\1/p" stdout | sort -u | assert diff kernels -
}

test_a_planted_race_is_found() {
    spoil "$AGAINST_CPU" '(THREAD & (lanes - 1)) < step' '(THREAD & (lanes - 1)) <=step'
    grind ./spoilt slow_rows
    assert_contains findings "data race"
}

test_a_planted_write_out_of_bounds_is_found() {
    spoil "$AGAINST_CPU" 'if (THREAD_NUMBER < count)' 'if (THREAD_NUMBER <=count)'
    grind ./spoilt slow_rows
    assert_contains findings "Invalid write"
}

run_tests "$@"
