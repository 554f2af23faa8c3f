#!/usr/bin/env bash
# check_card.sh [TEST...]: what only a real card can show, within 8 minutes. A missing card fails.
#   DEVICE  cuda, or opencl
#   PYTHON  a Python whose PyTorch has CUDA, to compare with
#   SHAPES  of tests/bench/compare.sh, to time
# shellcheck source=tests/gpu/lib.sh
source "$(dirname "$0")/lib.sh"

DEVICE=${DEVICE:-cuda}
TEST_SECONDS=60
PATH=$PATH:$CUDA_HOME/bin

test_the_pytorch_fixtures_pass() { on "$DEVICE" "$REFERENCE"; }
test_larger_sizes_and_every_optimizer_are_as_on_the_cpu() { on "$DEVICE" "$AGAINST_CPU"; }
test_a_run_moves_between_the_devices() { check_move "$DEVICE"; }
test_a_resume_is_exact() {
    check_resume "$DEVICE" --d_model=64 --d_ffn=64 --precision=auto
}

# sanitize TOOL CASES
sanitize() {
    [[ $DEVICE == cuda ]] || skip "it is for CUDA"
    command -v compute-sanitizer || skip "compute-sanitizer is not installed"
    # cuBLAS probes the driver with calls that may fail, and parxl checks its own.
    on cuda compute-sanitizer --error-exitcode 1 --report-api-errors no --tool "$1" "$AGAINST_CPU" "$2"
}

test_compute_sanitizer_finds_no_race() { sanitize racecheck 'slow_*'; }
test_compute_sanitizer_finds_no_stray_access() { sanitize memcheck 'slow_*'; }
test_compute_sanitizer_finds_no_stray_access_in_wide_models() { sanitize memcheck 'wide*'; }

"$PARXL" --version
"$PARXL" bench --d_model=8 --num_heads=2 --d_ffn=8 --architecture=f --seq_len=8 --vocab_size=9 \
    --steps=1 --device="$DEVICE" >/dev/null || exit
run_tests "$@"
status=$?
((status || $#)) && exit $status
read -ra shapes <<<"${SHAPES:-default base original long}"
DEVICE=$DEVICE SCALING=0 timeout $((SECONDS < 470 ? 470 - SECONDS : 1)) \
    "$ROOT/tests/bench/compare.sh" 1 "${shapes[@]}"
status=$?
((status != 124)) || echo "The 8 minutes ran out. Time the other models with SHAPES."
[[ $DEVICE != cuda ]] || command -v compute-sanitizer >/dev/null ||
    echo "Not checked: races and stray accesses, for compute-sanitizer is not installed."
((status == 0))
